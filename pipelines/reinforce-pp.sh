summary 'REINFORCE++: whitens the return of each token over the whole step, and needs no groups.'

# ADVANTAGE_ARGS='--estimator reinforce-pp:baseline=true' first subtracts each group's mean.
prompts $TRAIN_SET --steps "$STEPS" --batch "$BATCH" $PROMPTS_ARGS |
  sample -n "$GROUP" --max-tokens "$MAX_TOKENS" $SAMPLE_ARGS |
  verify $VERIFY_ARGS |
  advantage --estimator reinforce-pp $ADVANTAGE_ARGS |
  update --lr "$LR" $UPDATE_ARGS
