summary 'POISE: takes its baseline from a probe on the hidden states of the other completions in the group.'

prompts $TRAIN_SET --steps "$STEPS" --batch "$BATCH" $PROMPTS_ARGS |
  sample -n "$GROUP" --max-tokens "$MAX_TOKENS" $SAMPLE_ARGS |
  verify $VERIFY_ARGS |
  score --feature mean-hidden:layer=middle,last=10 $SCORE_ARGS |
  advantage --estimator poise $ADVANTAGE_ARGS |
  update --lr "$LR" $UPDATE_ARGS
