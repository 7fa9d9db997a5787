summary 'GRPO on episodes in which the model may call TOOL.'
task calculation --max-tokens 96
setting TOOL=calculator
setting WARM=6 --whole
setting WARM_LR=5e-4
flags sample --tool "$TOOL"

warm_start --follow solution_turns

prompts $TRAIN_SET --steps "$STEPS" --batch "$BATCH" $PROMPTS_ARGS |
  sample -n "$GROUP" --max-tokens "$MAX_TOKENS" $SAMPLE_ARGS |
  verify $VERIFY_ARGS |
  advantage --estimator grpo $ADVANTAGE_ARGS |
  update --aggregate seq-mean --lr "$LR" $UPDATE_ARGS
