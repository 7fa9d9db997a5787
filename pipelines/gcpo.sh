summary 'GCPO: GRPO that gives more of the reward to correct completions whose wording differs from the rest.'

prompts $TRAIN_SET --steps "$STEPS" --batch "$BATCH" $PROMPTS_ARGS |
  sample -n "$GROUP" --max-tokens "$MAX_TOKENS" $SAMPLE_ARGS |
  verify $VERIFY_ARGS |
  advantage --estimator gcpo $ADVANTAGE_ARGS |
  update --aggregate seq-mean --lr "$LR" $UPDATE_ARGS
