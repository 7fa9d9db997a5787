#!/usr/bin/env bash
# CW-NSR: W-REINFORCE with a penalty that grows with the model's confidence in its error.
set -euo pipefail
# shellcheck source-path=SCRIPTDIR
source "$(dirname "$0")/settings.sh"
read_settings RUN=runs/cw-nsr "$@"

prompts "${data[@]}" --steps "$STEPS" --batch "$BATCH" "${prompts_args[@]}" |
  sample -n "$GROUP" --max-tokens "$MAX_TOKENS" "${sample_args[@]}" |
  verify "${verify_args[@]}" |
  advantage --estimator cw-nsr "${advantage_args[@]}" |
  update --lr "$LR" "${update_args[@]}"

evaluate
