#!/usr/bin/env bash
# Checks that training works. On each seed, greedy held-out accuracy must rise by 25 points in 30 steps,
# and the sampler's log-probabilities must stay within 0.03 of the trainer's.
# Usage: learn.sh SEED...
# The data is the folder arithmetic under RLPIPE_TEST_DATA, or else the built-in task.
set -euo pipefail
export RLPIPE_MODEL=HuggingFaceTB/SmolLM2-135M-Instruct
unset RLPIPE_RUN

min_gain=0.25
max_gap=0.03

scratch=$(mktemp -d)
trap 'rm -r "$scratch"' EXIT

if [[ ${RLPIPE_TEST_DATA:-} ]]; then
  train_set=("$RLPIPE_TEST_DATA/arithmetic/train.jsonl")
  test_set=("$RLPIPE_TEST_DATA/arithmetic/test.jsonl")
else
  train_set=(--task arithmetic)
  test_set=(--task arithmetic --split test)
fi

# accuracy prints the pass@1 of the run's latest policy, or of the base model if there is no run.
accuracy() {
  prompts "${test_set[@]}" --quiet |
    sample --temperature 0 --max-tokens 32 --quiet |
    verify --quiet |
    rlpipe eval --format csv |
    awk -F, '$1 == "pass@1" { print $2 }'
}

# largest_gap prints the highest logprob_gap of any step of the run.
largest_gap() {
  grep -o '"logprob_gap":[0-9][0-9.e-]*' "$RLPIPE_RUN/metrics.jsonl" | cut -d: -f2 | sort -g | tail -n 1
}

before=$(accuracy)
status=0
for seed; do
  export RLPIPE_SEED=$seed
  export RLPIPE_RUN=$scratch/$seed
  prompts "${train_set[@]}" --batch 8 --steps 30 |
    sample -n 8 --max-tokens 32 |
    verify |
    advantage |
    update --lr 2e-4
  after=$(accuracy)
  gap=$(largest_gap)

  # Bash has no floating-point arithmetic.
  awk -v seed="$seed" -v before="$before" -v after="$after" -v gap="$gap" \
    -v min_gain="$min_gain" -v max_gap="$max_gap" 'BEGIN {
      printf "seed %s: accuracy from %.1f%% to %.1f%%, largest logprob_gap %.4f\n", seed, 100 * before, 100 * after, gap
      exit !(after - before >= min_gain && gap < max_gap)
    }' || status=1
done
exit "$status"
