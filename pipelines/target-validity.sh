summary 'Target validity: RLOO with the KL coefficient whose optimal policy would pass at TARGET_RATE.'
setting TARGET_RATE=0.9

# The coefficient follows from the base model's pass rates. They are measured once, and kept with the run.
measured=$RUN/state/target-validity/$TARGET_RATE.csv
made_once "$measured"
if [[ ! -e $measured ]]; then
  mkdir -p "$RUN/state/target-validity"
  prompts $TRAIN_SET --limit $((8 * BATCH)) $PROMPTS_ARGS |
    sample -n "$GROUP" --max-tokens "$MAX_TOKENS" $SAMPLE_ARGS --policy base |
    verify $VERIFY_ARGS |
    rlpipe eval --target-rate "$TARGET_RATE" -o "$measured"
fi
beta=$(grep '^kl_coefficient,' "$measured" | cut -d, -f2)

prompts $TRAIN_SET --steps "$STEPS" --batch "$BATCH" $PROMPTS_ARGS |
  sample -n "$GROUP" --max-tokens "$MAX_TOKENS" $SAMPLE_ARGS |
  verify $VERIFY_ARGS |
  score --as ref $SCORE_ARGS |
  score --as policy $SCORE_ARGS |
  advantage --estimator "rloo:kl=$beta" $ADVANTAGE_ARGS |
  update --aggregate seq-sum --lr "$LR" $UPDATE_ARGS
