summary 'Periodic Rank-1 Substitution: every ten steps, keeps one direction of the change of each matrix.'
learns weights
setting LR=2e-5
flags update --lora-rank 0 --save-every 10

# EVAL_EVERY=10 shows the held-out accuracy after each substitution.
prompts $TRAIN_SET --steps "$STEPS" --batch "$BATCH" $PROMPTS_ARGS |
  sample -n "$GROUP" --max-tokens "$MAX_TOKENS" $SAMPLE_ARGS |
  verify $VERIFY_ARGS |
  advantage --estimator grpo $ADVANTAGE_ARGS |
  update --aggregate seq-mean --procedure rank1 --lr "$LR" $UPDATE_ARGS
