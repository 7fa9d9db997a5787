summary 'HORA: gives half of the rollouts to the prompts where a first success is likeliest.'
setting RULE=

prompts $TRAIN_SET --steps "$STEPS" --batch "$BATCH" $PROMPTS_ARGS |
  rounds "${RULE:-hora:group=$GROUP}" \
    'sample --max-tokens "$MAX_TOKENS" $SAMPLE_ARGS | verify $VERIFY_ARGS' |
  advantage --estimator grpo $ADVANTAGE_ARGS |
  update --aggregate seq-mean --lr "$LR" $UPDATE_ARGS
