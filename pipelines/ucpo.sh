summary 'UCPO: GRPO that favours the less likely of the correct completions in a group.'

prompts $TRAIN_SET --steps "$STEPS" --batch "$BATCH" $PROMPTS_ARGS |
  sample -n "$GROUP" --max-tokens "$MAX_TOKENS" $SAMPLE_ARGS |
  verify $VERIFY_ARGS |
  advantage --estimator ucpo $ADVANTAGE_ARGS |
  update --aggregate seq-mean --lr "$LR" $UPDATE_ARGS
