summary 'ConSPO: makes each correct completion likelier than the wrong ones of its group, by a growing margin.'

prompts $TRAIN_SET --steps "$STEPS" --batch "$BATCH" $PROMPTS_ARGS |
  sample -n "$GROUP" --max-tokens "$MAX_TOKENS" $SAMPLE_ARGS |
  verify $VERIFY_ARGS |
  update --loss conspo --lr "$LR" $UPDATE_ARGS
