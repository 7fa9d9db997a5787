#!/usr/bin/env bash
# For each RECIPE of an experiment in OUT, evaluates GRPO at its first step that has sampled as many tokens.
# Usage: equal_tokens.sh OUT RECIPE... The settings are those of docs/comparison.md.
set -euo pipefail
out=$1 long=$1/grpo-long
rlpipe run grpo STEPS=200 RUN="$long" EVAL_DATA=none

# totals RUN prints the tokens sampled up to each step.
totals() { grep -o '"sampled_tokens":[0-9]*' "$1/metrics.jsonl" | awk -F: '{ print sum += $2 }'; }
pass_at() { awk -F, -v k="$1" '$1 == "pass@" k { printf "%.1f (%.1f to %.1f)", 100 * $2, 100 * $3, 100 * $4 }' "$2"; }

printf '| Recipe | Tokens sampled | pass@1, %% | pass@8, %% | GRPO'\''s pass@1 at as many | Its steps |\n|---|---|---|---|---|---|\n'
for recipe in "${@:2}"; do
  tokens=$(totals "$out/$recipe.0" | tail -n 1)
  steps=$(totals "$long" | awk -v tokens="$tokens" '$1 >= tokens && !found { found = NR } END { print found; exit !found }')
  [[ -e $long.$steps.csv ]] ||
    rlpipe run eval RUN="$long" MAX_TOKENS=32 PROMPTS_ARGS=--limit=100 SAMPLE_ARGS="--policy $steps" EVAL_ARGS="-o '$long.$steps.csv'"
  echo "| \`$recipe\` | $tokens | $(pass_at 1 "$out/$recipe.0.csv") | $(pass_at 8 "$out/$recipe.0.csv") | $(pass_at 1 "$long.$steps.csv") | $steps |"
done
