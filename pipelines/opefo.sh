summary 'OPEFO: on-policy GRPO that balances the tokens that raise the entropy against those that lower it.'

prompts $TRAIN_SET --steps "$STEPS" --batch "$BATCH" $PROMPTS_ARGS |
  sample -n "$GROUP" --max-tokens "$MAX_TOKENS" $SAMPLE_ARGS |
  verify $VERIFY_ARGS |
  score --feature polarity $SCORE_ARGS |
  advantage --estimator opefo $ADVANTAGE_ARGS |
  update --lr "$LR" $UPDATE_ARGS
