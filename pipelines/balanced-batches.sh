summary 'Balanced batches: GRPO over two mini-batches, each with as many positive as negative advantages.'

prompts $TRAIN_SET --steps "$STEPS" --batch "$BATCH" $PROMPTS_ARGS |
  sample -n "$GROUP" --max-tokens "$MAX_TOKENS" $SAMPLE_ARGS |
  verify $VERIFY_ARGS |
  advantage --estimator grpo $ADVANTAGE_ARGS |
  update --aggregate seq-mean --batching balanced --minibatches 2 --lr "$LR" $UPDATE_ARGS
