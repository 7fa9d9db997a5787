#!/usr/bin/env bash
# A-NSR: W-REINFORCE with a reward that rises and a penalty that falls over the run.
set -euo pipefail
# shellcheck source-path=SCRIPTDIR
source "$(dirname "$0")/settings.sh"
read_settings RUN=runs/a-nsr "$@"

prompts "${data[@]}" --steps "$STEPS" --batch "$BATCH" "${prompts_args[@]}" |
  sample -n "$GROUP" --max-tokens "$MAX_TOKENS" "${sample_args[@]}" |
  verify "${verify_args[@]}" |
  advantage --estimator a-nsr "${advantage_args[@]}" |
  update --lr "$LR" "${update_args[@]}"

evaluate
