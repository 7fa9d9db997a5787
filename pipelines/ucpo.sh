#!/usr/bin/env bash
# UCPO: GRPO that favours the less likely of a group's correct completions.
set -euo pipefail
# shellcheck source-path=SCRIPTDIR
source "$(dirname "$0")/settings.sh"
read_settings RUN=runs/ucpo "$@"

prompts "${data[@]}" --steps "$STEPS" --batch "$BATCH" "${prompts_args[@]}" |
  sample -n "$GROUP" --max-tokens "$MAX_TOKENS" "${sample_args[@]}" |
  verify "${verify_args[@]}" |
  advantage --estimator ucpo "${advantage_args[@]}" |
  update --aggregate seq-mean --lr "$LR" "${update_args[@]}"

evaluate
