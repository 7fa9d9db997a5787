summary 'CISPO: caps the importance weight of a token where PPO would drop its gradient.'

prompts $TRAIN_SET --steps "$STEPS" --batch "$BATCH" $PROMPTS_ARGS |
  sample -n "$GROUP" --max-tokens "$MAX_TOKENS" $SAMPLE_ARGS |
  verify $VERIFY_ARGS |
  advantage --estimator grpo $ADVANTAGE_ARGS |
  update --loss cispo --minibatches 2 --lr "$LR" $UPDATE_ARGS
