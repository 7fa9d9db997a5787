summary 'RLRT: favours the tokens of a correct completion that a teacher who saw a solution did not expect.'

context=$'{question}\n\nHere is a correct solution:\n{right.completion or completion}'
context+=$'\n\nNow solve the problem yourself.'

prompts $TRAIN_SET --steps "$STEPS" --batch "$BATCH" $PROMPTS_ARGS |
  sample -n "$GROUP" --max-tokens "$MAX_TOKENS" $SAMPLE_ARGS |
  verify $VERIFY_ARGS |
  score --as teacher --where correct=true --context "$context" $SCORE_ARGS |
  advantage --estimator rlrt $ADVANTAGE_ARGS |
  update --aggregate seq-mean --lr "$LR" $UPDATE_ARGS
