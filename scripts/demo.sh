#!/usr/bin/env bash
# Evaluates a small model on held-out arithmetic, trains it, and evaluates it again.
# Usage: demo.sh [RUN]
set -euo pipefail
export RLPIPE_MODEL=HuggingFaceTB/SmolLM2-135M-Instruct RLPIPE_RUN=${1:-runs/demo}
scratch=$(mktemp -d)
trap 'rm -r "$scratch"' EXIT

evaluate() {
  prompts --task arithmetic --split test | sample --policy "$1" --temperature 0 --max-tokens 32 | verify -o "$scratch/$1.jsonl"
}

evaluate base
prompts --task arithmetic --batch 8 --steps 30 | sample -n 8 --max-tokens 32 | verify | advantage | update --lr 2e-4
evaluate latest

for policy in base latest; do
  printf '\n== Held-out problems, %s policy ==\n' "$policy"
  rlpipe eval "$scratch/$policy.jsonl"
  echo
  head -n 4 "$scratch/$policy.jsonl" |
    sed -E 's/.*"question":"([^"]*)".*"completion":("([^"\\]|\\.)*").*"correct":([a-z]*).*/\1  \2  correct: \4/'
done
printf '\nThe adapter is in %s/latest.\n' "$RLPIPE_RUN"
