summary 'TraceLift: the policy writes a plan, and earns its gain for a frozen EXECUTOR times its score from JUDGE.'
roles
setting GROUP=4
setting EXECUTOR=base
setting JUDGE=HuggingFaceTB/SmolLM2-360M-Instruct --model
setting JUDGING= # The settings of the verifier tracelift.

executor="executor:model=$(quoted "$EXECUTOR"),temperature=0.5"
flags sample --role "$executor"
evaluation rounds tracelift:group=1,runs=0

prompts $TRAIN_SET --steps "$STEPS" --batch "$BATCH" $PROMPTS_ARGS |
  rounds "tracelift:group=$GROUP" \
    'sample --max-tokens "$MAX_TOKENS" $SAMPLE_ARGS | verify $VERIFY_ARGS' |
  verify --verifier "tracelift:$JUDGING" --judge "$JUDGE" |
  advantage --estimator grpo $ADVANTAGE_ARGS |
  update --aggregate seq-mean --lr "$LR" $UPDATE_ARGS
