#!/usr/bin/env bash
# How long DUET and Prefix Sampling train until they match GRPO's greedy accuracy after 12 steps, on each seed.
# Usage: race.sh OUT SEED... All training comes first, so that no evaluation is timed.
set -euo pipefail
out=$1
declare -A steps=([grpo]=12 [duet]=24 [prefix-sampling]=12)
recipes=(grpo duet prefix-sampling)
for seed in "${@:2}"; do
  for recipe in "${recipes[@]}"; do
    rlpipe run "$recipe" STEPS="${steps[$recipe]}" BATCH=4 SEED="$seed" RUN="$out/$recipe.$seed" EVAL_DATA=none
  done
done

# solved RUN POLICY prints how many of 100 held-out problems it solves.
solved() {
  [[ -e $1.$2.csv ]] || prompts --task arithmetic --split test --limit 100 | sample --run "$1" --policy "$2" --temperature 0 --max-tokens 32 | verify | rlpipe eval -o "$1.$2.csv"
  awk -F, '$1 == "pass@1" { printf "%.0f", 100 * $2 }' "$1.$2.csv"
}
seconds() { head -n "$2" "$1/metrics.jsonl" | grep -o '"step_time":[0-9.]*' | awk -F: '{ sum += $2 } END { printf "%.0f", sum }'; }

printf '| Seed | Target, %% | %s | %s | %s |\n|---|---|---|---|---|\n' "${recipes[@]}"
for seed in "${@:2}"; do
  target=$(solved "$out/grpo.$seed" 12)
  line="| $seed | $target |"
  for recipe in "${recipes[@]}"; do
    run=$out/$recipe.$seed accuracy=0
    for ((step = 0; accuracy < target && step < steps[$recipe]; )); do
      step=$((step + 2))
      accuracy=$(solved "$run" "$step")
    done
    if ((accuracy < target)); then line+=" not in"; fi
    line+=" $(seconds "$run" "$step") s (step $step, $accuracy%) |"
  done
  echo "$line"
done
