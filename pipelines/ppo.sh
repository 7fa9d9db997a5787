summary 'PPO: takes the advantage of each token from a critic, which is trained beside the policy.'
setting REWARD_MODEL= # A reward model, which then gives the rewards of training in place of the verifiers.
flags advantage --estimator gae
flags update --loss clip:dual=3 --minibatches 2 --critic value --lr "$LR"

if [[ $REWARD_MODEL ]]; then
  prompts $TRAIN_SET --steps "$STEPS" --batch "$BATCH" $PROMPTS_ARGS |
    sample -n "$GROUP" --max-tokens "$MAX_TOKENS" $SAMPLE_ARGS |
    score --reward-model "$REWARD_MODEL" |
    score --critic $SCORE_ARGS |
    advantage $ADVANTAGE_ARGS |
    update $UPDATE_ARGS
else
  prompts $TRAIN_SET --steps "$STEPS" --batch "$BATCH" $PROMPTS_ARGS |
    sample -n "$GROUP" --max-tokens "$MAX_TOKENS" $SAMPLE_ARGS |
    verify $VERIFY_ARGS |
    score --critic $SCORE_ARGS |
    advantage $ADVANTAGE_ARGS |
    update $UPDATE_ARGS
fi
