summary 'LoPE: samples always-failed prompts again after Lorem Ipsum text, and trains on the successes without it.'
setting RULE=

prompts $TRAIN_SET --steps "$STEPS" --batch "$BATCH" $PROMPTS_ARGS |
  rounds "${RULE:-lope:group=$GROUP,more=$((3 * GROUP))}" \
    'sample --max-tokens "$MAX_TOKENS" $SAMPLE_ARGS | verify $VERIFY_ARGS' |
  advantage --estimator grpo $ADVANTAGE_ARGS |
  update --aggregate token-mean --lr "$LR" $UPDATE_ARGS
