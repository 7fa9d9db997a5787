summary 'OPT-BENCH: GRPO on ten NP-hard tasks, rewarding a solution by how near it comes to that of a heuristic.'
task opt-bench --max-tokens 192

# Each row names its verifier. VERIFY_ARGS='--verifier opt-bench:reward=feasible' rewards feasibility alone.
prompts $TRAIN_SET --steps "$STEPS" --batch "$BATCH" $PROMPTS_ARGS |
  sample -n "$GROUP" --max-tokens "$MAX_TOKENS" $SAMPLE_ARGS |
  verify $VERIFY_ARGS |
  advantage --estimator grpo $ADVANTAGE_ARGS |
  update --aggregate seq-mean --lr "$LR" $UPDATE_ARGS
