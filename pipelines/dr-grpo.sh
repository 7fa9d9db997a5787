summary 'Dr. GRPO: GRPO without its biases towards groups of low variance and towards long wrong answers.'

# Rewards are centred but not scaled, and the loss is divided by MAX_TOKENS instead of each completion's length.
prompts $TRAIN_SET --steps "$STEPS" --batch "$BATCH" $PROMPTS_ARGS |
  sample -n "$GROUP" --max-tokens "$MAX_TOKENS" $SAMPLE_ARGS |
  verify $VERIFY_ARGS |
  advantage --estimator dr-grpo $ADVANTAGE_ARGS |
  update --aggregate constant --lr "$LR" $UPDATE_ARGS
