summary 'A-NSR: W-REINFORCE with a reward that rises and a penalty that falls as training goes on.'

prompts $TRAIN_SET --steps "$STEPS" --batch "$BATCH" $PROMPTS_ARGS |
  sample -n "$GROUP" --max-tokens "$MAX_TOKENS" $SAMPLE_ARGS |
  verify $VERIFY_ARGS |
  advantage --estimator a-nsr $ADVANTAGE_ARGS |
  update --lr "$LR" $UPDATE_ARGS
