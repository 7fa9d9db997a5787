#!/usr/bin/env bash
# Compares recipes with GRPO at an equal number of sampled tokens, and prints a Markdown table.
#
# Usage: equal_tokens.sh OUT RECIPE...
#
# OUT holds each RECIPE's run and evaluation for seed 0, made as docs/comparison.md says. The script trains one long
# GRPO run, and evaluates it at the first step by which it had sampled as many tokens as the recipe.
set -euo pipefail
out=$1
recipes=("${@:2}")
grpo_run=$out/grpo-long

# cumulative_tokens RUN prints a line for each step, with the number of tokens sampled up to that step.
cumulative_tokens() {
  grep -o '"sampled_tokens":[0-9]*' "$1/metrics.jsonl" | awk -F: '{
    total += $2
    print total
  }'
}

# first_step_with TOKENS RUN prints the first step by which RUN had sampled TOKENS tokens. It fails if there is none.
first_step_with() {
  cumulative_tokens "$2" | awk -v wanted="$1" '
    $1 >= wanted && !step {
      step = NR
    }
    END {
      print step
      if (!step) exit 1
    }'
}

# pass_at K CSV prints pass@K and its confidence interval as percentages. CSV is the output of rlpipe eval.
pass_at() {
  awk -F, -v metric="pass@$1" '
    $1 == metric {
      mean = $2
      low = $3
      high = $4
      printf "%.1f (%.1f to %.1f)", 100 * mean, 100 * low, 100 * high
    }' "$2"
}

rlpipe run grpo STEPS=200 RUN="$grpo_run" EVAL_DATA=none

echo "| Recipe | Tokens sampled | pass@1, % | pass@8, % | GRPO's pass@1 at as many | Its steps |"
echo "|---|---|---|---|---|---|"
for recipe in "${recipes[@]}"; do
  tokens=$(cumulative_tokens "$out/$recipe.0" | tail -n 1)
  grpo_step=$(first_step_with "$tokens" "$grpo_run")
  recipe_csv=$out/$recipe.0.csv
  grpo_csv=$grpo_run.$grpo_step.csv
  if [[ ! -e $grpo_csv ]]; then
    rlpipe run eval RUN="$grpo_run" MAX_TOKENS=32 PROMPTS_ARGS=--limit=100 \
      SAMPLE_ARGS="--policy $grpo_step" EVAL_ARGS="-o '$grpo_csv'"
  fi
  printf '| %s | %s | %s | %s | %s | %s |\n' \
    "\`$recipe\`" \
    "$tokens" \
    "$(pass_at 1 "$recipe_csv")" \
    "$(pass_at 8 "$recipe_csv")" \
    "$(pass_at 1 "$grpo_csv")" \
    "$grpo_step"
done
