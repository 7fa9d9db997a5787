summary 'EXPO: GRPO with a KL term that grows with accuracy, on prompts that are solved about half the time.'

# The curriculum has to see each prompt several times before it can prefer some prompts to others.
prompts $TRAIN_SET --steps "$STEPS" --batch "$BATCH" --curriculum gaussian $PROMPTS_ARGS |
  sample -n "$GROUP" --max-tokens "$MAX_TOKENS" $SAMPLE_ARGS |
  verify $VERIFY_ARGS |
  advantage --estimator grpo $ADVANTAGE_ARGS |
  update --aggregate seq-mean --kl 0.02 --kl-term akl --lr "$LR" $UPDATE_ARGS
