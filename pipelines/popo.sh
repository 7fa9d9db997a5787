#!/usr/bin/env bash
# POPO: learns from correct completions alone, held near a moving average of itself.
set -euo pipefail
# shellcheck source-path=SCRIPTDIR
source "$(dirname "$0")/settings.sh"
read_settings RUN=runs/popo "$@"

prompts "${data[@]}" --steps "$STEPS" --batch "$BATCH" "${prompts_args[@]}" |
  sample -n "$GROUP" --max-tokens "$MAX_TOKENS" "${sample_args[@]}" |
  verify "${verify_args[@]}" |
  advantage --estimator popo "${advantage_args[@]}" |
  update --loss popo --lr "$LR" "${update_args[@]}"

evaluate
