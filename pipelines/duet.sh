summary 'DUET: samples half the tokens of GRPO, shared out by the history of each prompt.'
setting RULE=

# The rule also cuts off a long rollout that has not given an answer yet.
prompts $TRAIN_SET --steps "$STEPS" --batch "$BATCH" $PROMPTS_ARGS |
  rounds "${RULE:-duet:group=$GROUP,max-tokens=$MAX_TOKENS}" \
    'sample --max-tokens "$MAX_TOKENS" $SAMPLE_ARGS | verify $VERIFY_ARGS' |
  advantage --estimator grpo $ADVANTAGE_ARGS |
  update --aggregate seq-mean --lr "$LR" $UPDATE_ARGS
