summary 'DAPO: dynamic sampling, a higher upper clip, a token-level loss and a penalty for overlong answers.'
setting RULE=
add_to_reward overlong

# The rule samples from up to ten times BATCH prompts, until BATCH groups have both right and wrong completions.
# ADVANTAGE_ARGS=--skip-truncated adds overlong filtering.
prompts $TRAIN_SET --steps "$STEPS" --batch $((10 * BATCH)) $PROMPTS_ARGS |
  rounds "${RULE:-dapo:groups=$BATCH}" \
    'sample -n "$GROUP" --max-tokens "$MAX_TOKENS" $SAMPLE_ARGS | verify $VERIFY_ARGS' |
  advantage --estimator grpo $ADVANTAGE_ARGS |
  update --loss clip:high=0.28 --aggregate token-mean --minibatches 2 --lr "$LR" $UPDATE_ARGS
