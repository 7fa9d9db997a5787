#!/usr/bin/env bash
# Checks that training works: on each seed, greedy held-out accuracy must rise by 25 points in 30
# steps, and the sampler must stay within 0.03 of the trainer.
# Usage: learn.sh SEED... The data is arithmetic/ under RLPIPE_TEST_DATA, or else the built-in task.
set -euo pipefail
export RLPIPE_MODEL=HuggingFaceTB/SmolLM2-135M-Instruct
scratch=$(mktemp -d)
trap 'rm -r "$scratch"' EXIT
train=(--task arithmetic) test=(--task arithmetic --split test)
if [[ ${RLPIPE_TEST_DATA:-} ]]; then
  train=("$RLPIPE_TEST_DATA/arithmetic/train.jsonl") test=("$RLPIPE_TEST_DATA/arithmetic/test.jsonl")
fi

accuracy() {
  prompts "${test[@]}" --quiet | sample --temperature 0 --max-tokens 32 --quiet | verify --quiet | rlpipe eval --format csv |
    awk -F, '$1 == "pass@1" { print $2 }'
}

unset RLPIPE_RUN
before=$(accuracy) status=0
for seed; do
  export RLPIPE_SEED=$seed RLPIPE_RUN=$scratch/$seed
  prompts "${train[@]}" --batch 8 --steps 30 | sample -n 8 --max-tokens 32 | verify | advantage | update --lr 2e-4
  gap=$(grep -o '"logprob_gap":[0-9][0-9.e-]*' "$RLPIPE_RUN/metrics.jsonl" | cut -d: -f2 | sort -g | tail -n 1)
  awk -v seed="$seed" -v before="$before" -v after="$(accuracy)" -v gap="$gap" 'BEGIN {
    printf "seed %s: accuracy from %.1f%% to %.1f%%, largest logprob_gap %.4f\n", seed, 100 * before, 100 * after, gap
    exit !(after - before >= 0.25 && gap < 0.03)
  }' || status=1
done
exit "$status"
