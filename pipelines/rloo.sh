summary 'RLOO: the baseline of each completion is the mean reward of the others in its group.'

# A completion counts as one action, so its token losses are summed. The reward has no KL term.
prompts $TRAIN_SET --steps "$STEPS" --batch "$BATCH" $PROMPTS_ARGS |
  sample -n "$GROUP" --max-tokens "$MAX_TOKENS" $SAMPLE_ARGS |
  verify $VERIFY_ARGS |
  advantage --estimator rloo $ADVANTAGE_ARGS |
  update --aggregate seq-sum --lr "$LR" $UPDATE_ARGS
