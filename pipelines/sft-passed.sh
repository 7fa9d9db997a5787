summary 'Supervised fine-tuning on those samples of the model that were correct.'

prompts $TRAIN_SET --steps "$STEPS" --batch "$BATCH" $PROMPTS_ARGS |
  sample -n "$GROUP" --max-tokens "$MAX_TOKENS" $SAMPLE_ARGS |
  verify $VERIFY_ARGS |
  advantage --estimator psr $ADVANTAGE_ARGS |
  update --loss sft --lr "$LR" $UPDATE_ARGS
