#!/usr/bin/env bash
# PrePO: GRPO that predicts where five updates would lead, at the cost of three gradients.
set -euo pipefail
# shellcheck source-path=SCRIPTDIR
source "$(dirname "$0")/settings.sh"
read_settings RUN=runs/prepo "$@"

prompts "${data[@]}" --steps "$STEPS" --batch "$BATCH" "${prompts_args[@]}" |
  sample -n "$GROUP" --max-tokens "$MAX_TOKENS" "${sample_args[@]}" |
  verify "${verify_args[@]}" |
  advantage --estimator grpo "${advantage_args[@]}" |
  update --aggregate seq-mean --procedure prepo --lr "$LR" "${update_args[@]}"

evaluate
