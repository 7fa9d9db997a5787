summary 'SGAC: chooses one of BATCH candidate prompts, and trains on it alone for five steps.'
setting RULE=
setting STEPS=100
setting BATCH=4
add_to_reward '0.5*regex:pattern="\\boxed\{"' # A boxed answer earns half a point more.

prompts $TRAIN_SET --steps "$STEPS" --batch "$BATCH" $PROMPTS_ARGS |
  rounds "${RULE:-sgac:group=$GROUP}" \
    'sample --max-tokens "$MAX_TOKENS" $SAMPLE_ARGS | verify $VERIFY_ARGS' |
  advantage --estimator grpo $ADVANTAGE_ARGS |
  update --aggregate seq-mean --procedure restart:every=5 --lr "$LR" $UPDATE_ARGS
