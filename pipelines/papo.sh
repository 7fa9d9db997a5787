summary 'PAPO: GRPO that gives more weight to the tokens that counter the trend of the entropy.'

prompts $TRAIN_SET --steps "$STEPS" --batch "$BATCH" $PROMPTS_ARGS |
  sample -n "$GROUP" --max-tokens "$MAX_TOKENS" $SAMPLE_ARGS |
  verify $VERIFY_ARGS |
  score --feature polarity $SCORE_ARGS |
  advantage --estimator papo $ADVANTAGE_ARGS |
  update --lr "$LR" $UPDATE_ARGS
