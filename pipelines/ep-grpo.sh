summary 'EP-GRPO: GRPO gated by entropy, plus the drift of each token from the base model.'

# Both log-probabilities come from score, because the sampler's rounding error would look like drift.
prompts $TRAIN_SET --steps "$STEPS" --batch "$BATCH" $PROMPTS_ARGS |
  sample -n "$GROUP" --max-tokens "$MAX_TOKENS" $SAMPLE_ARGS |
  verify $VERIFY_ARGS |
  score --as ref $SCORE_ARGS |
  score --as policy $SCORE_ARGS |
  advantage --estimator ep-grpo $ADVANTAGE_ARGS |
  update --aggregate seq-mean --lr "$LR" $UPDATE_ARGS
