summary 'Rubric-grounded RL: GRPO on the score that JUDGE gives for the weighted criteria of each row.'
task explain --max-tokens 48
setting JUDGE=HuggingFaceTB/SmolLM2-360M-Instruct --model
setting JUDGING=form=yes # The settings of the verifier. A larger judge can take form=json.
flags verify --verifier "rubric:$JUDGING" --judge "$JUDGE" --correct-at 0.5

# The judge also sees a reference answer, which the policy never does.
# VERIFY_ARGS='--server URL' has a server run the judge.
prompts $TRAIN_SET --steps "$STEPS" --batch "$BATCH" $PROMPTS_ARGS |
  sample -n "$GROUP" --max-tokens "$MAX_TOKENS" $SAMPLE_ARGS |
  verify $VERIFY_ARGS |
  advantage --estimator grpo $ADVANTAGE_ARGS |
  update --aggregate seq-mean --lr "$LR" $UPDATE_ARGS
