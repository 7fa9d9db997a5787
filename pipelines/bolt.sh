summary 'BOLT: supervised training on samples of the base model, weighted by exp(reward / beta).'

# For another round, start a new run whose MODEL is this run.
prompts $TRAIN_SET --steps "$STEPS" --batch "$BATCH" $PROMPTS_ARGS |
  sample -n "$GROUP" --max-tokens "$MAX_TOKENS" --policy base $SAMPLE_ARGS |
  verify $VERIFY_ARGS |
  advantage --estimator bolt $ADVANTAGE_ARGS |
  update --loss sft --aggregate seq-sum --lr "$LR" $UPDATE_ARGS
