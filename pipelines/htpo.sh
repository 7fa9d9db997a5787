summary 'HTPO: the loss of DAPO, adjusted for some tokens by difficulty, correctness and entropy.'

prompts $TRAIN_SET --steps "$STEPS" --batch "$BATCH" $PROMPTS_ARGS |
  sample -n "$GROUP" --max-tokens "$MAX_TOKENS" $SAMPLE_ARGS |
  verify $VERIFY_ARGS |
  advantage --estimator grpo $ADVANTAGE_ARGS |
  update --loss htpo --minibatches 2 --lr "$LR" $UPDATE_ARGS
