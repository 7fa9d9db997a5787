summary 'Pass rate: GRPO on programs, with the share of passed tests as the reward.'
task functions:level=1-3 --max-tokens 96
flags verify --verifier code:reward=pass-rate

# A program counts as correct only if it passes all its tests.
prompts $TRAIN_SET --steps "$STEPS" --batch "$BATCH" $PROMPTS_ARGS |
  sample -n "$GROUP" --max-tokens "$MAX_TOKENS" $SAMPLE_ARGS |
  verify $VERIFY_ARGS |
  advantage --estimator grpo $ADVANTAGE_ARGS |
  update --aggregate seq-mean --lr "$LR" $UPDATE_ARGS
