summary 'OPSD: trains by GRPO, and then distils the result from a frozen copy of itself that sees the solution.'
phases distill
setting ROWS=correct --choices correct,incorrect,all # The rows that are distilled.
setting GRPO=yes --choices yes,no # GRPO=no skips the first phase, for a MODEL that is already trained.

if [[ $ROWS == correct ]]; then
  words CHOSEN_ROWS --where correct=true
elif [[ $ROWS == incorrect ]]; then
  words CHOSEN_ROWS --where correct=false
else
  words CHOSEN_ROWS
fi

if [[ $GRPO == yes ]]; then
  keep_length "$RUN/grpo" "$STEPS" "$RUN/distill" \
    "give the same STEPS and GRPO, or train on in another RUN with MODEL=$RUN/latest"
  words METRICS "$RUN/grpo/metrics.jsonl" "$RUN/distill/metrics.jsonl"

  # The first phase is GRPO, and the second starts from its result.
  export RLPIPE_RUN=$RUN/grpo
  prompts $TRAIN_SET --steps "$STEPS" --batch "$BATCH" $PROMPTS_ARGS |
    sample -n "$GROUP" --max-tokens "$MAX_TOKENS" $SAMPLE_ARGS |
    verify $VERIFY_ARGS |
    advantage --estimator grpo $ADVANTAGE_ARGS |
    update --aggregate seq-mean --lr "$LR" $UPDATE_ARGS
  export RLPIPE_MODEL=$RUN/grpo
else
  keep_length "$RUN/grpo" 0 "$RUN/distill" \
    "give the same STEPS and GRPO, or train on in another RUN with MODEL=$RUN/latest"
  words METRICS "$RUN/distill/metrics.jsonl"
fi

# The teacher is the model that this phase starts from, with the solution in its context.
export RLPIPE_RUN=$RUN/distill
context=$'{question}\n\nA reference solution:\n{solution or data_answer or answer}\n\nNow solve the problem yourself.'
prompts $TRAIN_SET --steps "$STEPS" --batch "$BATCH" --seed $((SEED + 1)) $PROMPTS_ARGS |
  sample -n "$GROUP" --max-tokens "$MAX_TOKENS" $SAMPLE_ARGS |
  verify $VERIFY_ARGS |
  score $CHOSEN_ROWS --feature top:k=100 |
  score $CHOSEN_ROWS --as teacher --policy base --context "$context" --feature top:of=policy $SCORE_ARGS |
  update --loss distill:alpha=1 --lr "$LR" $UPDATE_ARGS

ln -sfn distill/latest "$RUN/latest"
cat $METRICS >"$RUN/metrics.jsonl"
