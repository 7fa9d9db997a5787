summary 'DPA-GRPO: a generator drafts each answer, and a checker with an adapter of its own may object.'
phases generator
roles
setting BETA=0.04

checker="checker:run=$(quoted "$RUN/checker")"
flags sample --role "$checker"
flags update --loss sft --aggregate seq-mean --kl "$BETA" --kl-term k1 --lr "$LR"
flags eval --mean 'metric_case/*'
evaluation rounds dpa-grpo

# choices [FLAG...] writes the rows of the generator and the checker. Each decision has a row for both of its
# possible actions. The flags go to prompts.
choices() {
  prompts $TRAIN_SET --steps "$STEPS" "$@" --batch "$BATCH" $PROMPTS_ARGS |
    rounds dpa-grpo \
      'sample --max-tokens "$MAX_TOKENS" --role reviser:temperature=0.7 $SAMPLE_ARGS | verify $VERIFY_ARGS' |
    advantage --estimator paired $ADVANTAGE_ARGS
}

# The generator is updated last in each step, so its newest checkpoint says where to resume.
export RLPIPE_RUN=$RUN/generator
steps_done=0
for checkpoint in "$RUN"/generator/checkpoint/*; do
  if [[ ${checkpoint##*/} =~ ^[0-9]+$ ]]; then
    steps_done=$((10#${checkpoint##*/}))
  fi
done

# Two runs train on the same rows, so each step goes through a file.
rows=$RUN/step.arrow
mkdir -p "$RUN"
for ((step = steps_done; step < STEPS; step++)); do
  choices --step "$step" >"$rows"
  update "$rows" --run "$RUN/checker" --where role=checker $UPDATE_ARGS_NO_EVAL
  update "$rows" --run "$RUN/generator" --where role=generator $UPDATE_ARGS
done
rm -f "$rows"

# A finished run takes no step, but the stages must still check that their settings match the run's.
if ((steps_done >= STEPS)); then
  choices | update --run "$RUN/generator" --where role=generator $UPDATE_ARGS
fi

ln -sfn generator/latest "$RUN/latest"
cat "$RUN/generator/metrics.jsonl" >"$RUN/metrics.jsonl"
