summary 'SORT: adds the demonstration to a group that failed, and weighs most the tokens that a plan makes likelier.'
setting RULE=

context=$'{question}\n\nFollow this plan:\n{plan}'

prompts $TRAIN_SET --steps "$STEPS" --batch "$BATCH" $PROMPTS_ARGS |
  rounds "${RULE:-sort:group=$GROUP}" \
    'sample --max-tokens "$MAX_TOKENS" $SAMPLE_ARGS | verify $VERIFY_ARGS' |
  score --as teacher --where is_demonstration=true --context "$context" $SCORE_ARGS |
  advantage --estimator grpo $ADVANTAGE_ARGS |
  update --aggregate seq-mean --lr "$LR" $UPDATE_ARGS
