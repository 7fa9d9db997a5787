#!/usr/bin/env bash
# POISE: the baseline is what a probe on hidden states predicts from the group's other completions.
set -euo pipefail
# shellcheck source-path=SCRIPTDIR
source "$(dirname "$0")/settings.sh"
read_settings RUN=runs/poise "$@"

prompts "${data[@]}" --steps "$STEPS" --batch "$BATCH" "${prompts_args[@]}" |
  sample -n "$GROUP" --max-tokens "$MAX_TOKENS" "${sample_args[@]}" |
  verify "${verify_args[@]}" |
  score --feature mean-hidden:layer=middle,last=10 "${score_args[@]}" |
  advantage --estimator poise "${advantage_args[@]}" |
  update --lr "$LR" "${update_args[@]}"

evaluate
