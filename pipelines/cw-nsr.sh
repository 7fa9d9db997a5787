summary 'CW-NSR: W-REINFORCE with a penalty that grows with how confident the model was in its error.'

prompts $TRAIN_SET --steps "$STEPS" --batch "$BATCH" $PROMPTS_ARGS |
  sample -n "$GROUP" --max-tokens "$MAX_TOKENS" $SAMPLE_ARGS |
  verify $VERIFY_ARGS |
  advantage --estimator cw-nsr $ADVANTAGE_ARGS |
  update --lr "$LR" $UPDATE_ARGS
