summary 'POPO: learns from correct completions only, and stays near a moving average of the policy.'

prompts $TRAIN_SET --steps "$STEPS" --batch "$BATCH" $PROMPTS_ARGS |
  sample -n "$GROUP" --max-tokens "$MAX_TOKENS" $SAMPLE_ARGS |
  verify $VERIFY_ARGS |
  advantage --estimator popo $ADVANTAGE_ARGS |
  update --loss popo --lr "$LR" $UPDATE_ARGS
