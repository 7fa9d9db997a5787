summary 'GSPO: one importance ratio for each completion, clipped to a narrow range.'

prompts $TRAIN_SET --steps "$STEPS" --batch "$BATCH" $PROMPTS_ARGS |
  sample -n "$GROUP" --max-tokens "$MAX_TOKENS" $SAMPLE_ARGS |
  verify $VERIFY_ARGS |
  advantage --estimator grpo $ADVANTAGE_ARGS |
  update --loss gspo --minibatches 4 --lr "$LR" $UPDATE_ARGS
