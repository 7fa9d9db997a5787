summary 'MOPD: distils from a moving average of the policy that is shown other completions of the same prompt.'
setting PEERS=both --choices both,correct # With correct, the teacher sees only correct completions.

# The teacher sees this context. A row is not trained on if its group has no other completion to put in the context.
context=$'{question}\n\nA correct solution:\n{right1.completion}\n\nAnother correct solution:\n{right2.completion}'
if [[ $PEERS == both ]]; then
  context+=$'\n\nA mistaken attempt:\n{wrong.completion}'
fi
context+=$'\n\nNow solve the problem correctly.'

prompts $TRAIN_SET --steps "$STEPS" --batch "$BATCH" $PROMPTS_ARGS |
  sample -n "$GROUP" --max-tokens "$MAX_TOKENS" $SAMPLE_ARGS |
  verify $VERIFY_ARGS |
  score --feature top:k=100 |
  score --as teacher --ema --context "$context" --feature top:of=policy $SCORE_ARGS |
  update --loss distill --ema 0.95 --lr "$LR" $UPDATE_ARGS
