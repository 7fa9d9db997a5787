summary 'W-REINFORCE: a small reward for a correct completion and a full penalty for a wrong one.'

# ADVANTAGE_ARGS='--estimator psr' keeps only the reward, and '--estimator nsr' only the penalty.
prompts $TRAIN_SET --steps "$STEPS" --batch "$BATCH" $PROMPTS_ARGS |
  sample -n "$GROUP" --max-tokens "$MAX_TOKENS" $SAMPLE_ARGS |
  verify $VERIFY_ARGS |
  advantage --estimator w-reinforce $ADVANTAGE_ARGS |
  update --lr "$LR" $UPDATE_ARGS
