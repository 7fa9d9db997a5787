summary 'LPO: moves the importance ratios of each group towards a softmax of its rewards.'

prompts $TRAIN_SET --steps "$STEPS" --batch "$BATCH" $PROMPTS_ARGS |
  sample -n "$GROUP" --max-tokens "$MAX_TOKENS" $SAMPLE_ARGS |
  verify $VERIFY_ARGS |
  update --loss lpo --minibatches 2 --lr "$LR" $UPDATE_ARGS
