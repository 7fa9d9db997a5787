summary 'PPO: takes the advantage of each token from a critic, which is trained beside the policy.'
setting CRITIC_MODEL= # What the critic starts from, such as a reward model. By default that is MODEL.

if [[ $CRITIC_MODEL ]]; then
  flags score --critic-model "$CRITIC_MODEL"
  flags update --critic-model "$CRITIC_MODEL"
fi

prompts $TRAIN_SET --steps "$STEPS" --batch "$BATCH" $PROMPTS_ARGS |
  sample -n "$GROUP" --max-tokens "$MAX_TOKENS" $SAMPLE_ARGS |
  verify $VERIFY_ARGS |
  score --critic $SCORE_ARGS |
  advantage --estimator gae $ADVANTAGE_ARGS |
  update --loss clip:dual=3 --minibatches 2 --critic value --lr "$LR" $UPDATE_ARGS
