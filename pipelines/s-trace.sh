summary 'S-trace: GRPO that passes the credit of each token back to earlier tokens of high entropy.'

# UPDATE_ARGS='--loss p-trace' passes the credit to all earlier tokens.
prompts $TRAIN_SET --steps "$STEPS" --batch "$BATCH" $PROMPTS_ARGS |
  sample -n "$GROUP" --max-tokens "$MAX_TOKENS" $SAMPLE_ARGS |
  verify $VERIFY_ARGS |
  advantage --estimator grpo $ADVANTAGE_ARGS |
  update --loss s-trace --lr "$LR" $UPDATE_ARGS
