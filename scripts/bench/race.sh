#!/usr/bin/env bash
# Measures how long DUET and Prefix Sampling train until they match the greedy accuracy that GRPO has after 12 steps.
# It prints a Markdown table with a row for each seed.
#
# Usage: race.sh OUT SEED...
set -euo pipefail
out=$1
seeds=("${@:2}")
recipes=(grpo duet prefix-sampling)
declare -A max_steps=([grpo]=12 [duet]=24 [prefix-sampling]=12)
eval_every=2

# greedy_accuracy RUN STEP prints the percentage of 100 held-out problems that RUN's policy of that step solves.
greedy_accuracy() {
  local run=$1
  local step=$2
  local csv=$run.$step.csv
  if [[ ! -e $csv ]]; then
    prompts --task arithmetic --split test --limit 100 |
      sample --run "$run" --policy "$step" --temperature 0 --max-tokens 32 |
      verify |
      rlpipe eval -o "$csv"
  fi
  awk -F, '$1 == "pass@1" { printf "%.0f", 100 * $2 }' "$csv"
}

# training_seconds RUN STEPS prints how long RUN's first STEPS steps took.
training_seconds() {
  head -n "$2" "$1/metrics.jsonl" | grep -o '"step_time":[0-9.]*' | awk -F: '
    { total += $2 }
    END { printf "%.0f", total }'
}

# All training comes first, so that no evaluation is timed.
for seed in "${seeds[@]}"; do
  for recipe in "${recipes[@]}"; do
    rlpipe run "$recipe" STEPS="${max_steps[$recipe]}" BATCH=4 SEED="$seed" RUN="$out/$recipe.$seed" EVAL_DATA=none
  done
done

printf '| Seed | Target, %% | %s | %s | %s |\n' "${recipes[@]}"
echo '|---|---|---|---|---|'
for seed in "${seeds[@]}"; do
  target=$(greedy_accuracy "$out/grpo.$seed" "${max_steps[grpo]}")
  row="| $seed | $target |"
  for recipe in "${recipes[@]}"; do
    run=$out/$recipe.$seed
    step=0
    accuracy=0
    while ((accuracy < target && step < max_steps[$recipe])); do
      step=$((step + eval_every))
      accuracy=$(greedy_accuracy "$run" "$step")
    done
    if ((accuracy < target)); then
      row+=" not in"
    fi
    row+=" $(training_seconds "$run" "$step") s (step $step, $accuracy%) |"
  done
  echo "$row"
done
