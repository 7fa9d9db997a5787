summary 'Evaluation only: draws GROUP samples of each prompt from MODEL, or from the latest policy of RUN.'
learns nothing

if [[ $EVAL_EVERY ]]; then
  policies=($POLICIES)
  for policy in "${policies[@]}"; do
    prompts $TEST_SET $PROMPTS_ARGS |
      sample -n "$GROUP" --max-tokens "$MAX_TOKENS" $SAMPLE_ARGS --policy "$policy" |
      verify $VERIFY_ARGS
  done | rlpipe eval --by policy $EVAL_ARGS
else
  prompts $TEST_SET $PROMPTS_ARGS |
    sample -n "$GROUP" --max-tokens "$MAX_TOKENS" $SAMPLE_ARGS |
    verify $VERIFY_ARGS |
    rlpipe eval $EVAL_ARGS
fi
