summary 'ResRL: GRPO that penalises a wrong token less if its hidden state resembles those of correct ones.'

prompts $TRAIN_SET --steps "$STEPS" --batch "$BATCH" $PROMPTS_ARGS |
  sample -n "$GROUP" --max-tokens "$MAX_TOKENS" $SAMPLE_ARGS |
  verify $VERIFY_ARGS |
  score --feature hidden:layer=-2 $SCORE_ARGS |
  advantage --estimator resrl $ADVANTAGE_ARGS |
  update --lr "$LR" $UPDATE_ARGS
