#!/usr/bin/env bash
# Trains a small model on arithmetic, evaluates it before, during and after, and writes a report.
# Usage: demo.sh [RUN]
set -euo pipefail
export RLPIPE_MODEL=HuggingFaceTB/SmolLM2-135M-Instruct
export RLPIPE_RUN=${1:-runs/demo}

# These two are text, because update --eval hands them to another shell.
test_prompts='prompts --task arithmetic --split test --quiet'
sample_greedily='sample --temperature 0 --max-tokens 32 --quiet'

prompts --task arithmetic --batch 8 --steps 30 |
  sample -n 8 --max-tokens 32 |
  verify |
  advantage |
  update --lr 2e-4 --eval "$test_prompts | $sample_greedily | verify | rlpipe eval --log >/dev/null"

for policy in base latest; do
  printf '\n== Some answers of the %s policy ==\n' "$policy"
  $test_prompts --limit 4 |
    $sample_greedily --policy "$policy" |
    verify |
    rlpipe cat --select question,correct,completion --format table
done

printf '\n== Accuracy on 200 held-out problems ==\n'
rlpipe cat "$RLPIPE_RUN/eval" --where metric=pass@1 --select policy,value,low,high --format table

rlpipe report "$RLPIPE_RUN" -o "$RLPIPE_RUN/report.html" --quiet
printf '\nThe adapter is in %s/latest, and the report in %s/report.html.\n' "$RLPIPE_RUN" "$RLPIPE_RUN"
