#!/usr/bin/env bash
# Dr. GRPO: GRPO without its two biases, towards flat groups and towards long wrong answers.
# Rewards are centred but not scaled, and the loss is divided by MAX_TOKENS, not by each length.
set -euo pipefail
# shellcheck source-path=SCRIPTDIR
source "$(dirname "$0")/settings.sh"
read_settings RUN=runs/dr-grpo "$@"

prompts "${data[@]}" --steps "$STEPS" --batch "$BATCH" "${prompts_args[@]}" |
  sample -n "$GROUP" --max-tokens "$MAX_TOKENS" "${sample_args[@]}" |
  verify "${verify_args[@]}" |
  advantage --estimator dr-grpo "${advantage_args[@]}" |
  update --aggregate constant --lr "$LR" "${update_args[@]}"

evaluate
