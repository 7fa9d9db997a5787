summary 'AIPO: the policy may consult ADVISER during its turn, and also learns from what it is told.'
task arithmetic --max-tokens 128
setting ADVISER=HuggingFaceTB/SmolLM2-360M-Instruct --model # If this is empty, the base model advises.
setting WARM=4 --whole
setting WARM_LR=1e-3

# One model plays all three advisers. The evaluation runs without advisers.
adviser="model=$(quoted "${ADVISER:-base}"),temperature=0"
words ADVISERS --env "advisers:tokens=$(((MAX_TOKENS + 3) / 4))" \
  --role "verify:$adviser" --role "knowledge:$adviser" --role "reason:$adviser"

warm_start $ADVISERS --follow random

prompts $TRAIN_SET --steps "$STEPS" --batch "$BATCH" $PROMPTS_ARGS |
  sample -n "$GROUP" --max-tokens "$MAX_TOKENS" $ADVISERS $SAMPLE_ARGS |
  verify $VERIFY_ARGS |
  advantage --estimator grpo $ADVANTAGE_ARGS |
  update --loss aipo --lr "$LR" $UPDATE_ARGS
