#!/usr/bin/env bash
# W-REINFORCE: a small reward for a correct completion and a full penalty for a wrong one.
# ADVANTAGE_ARGS='--estimator psr' or nsr keeps only the one or the other.
set -euo pipefail
# shellcheck source-path=SCRIPTDIR
source "$(dirname "$0")/settings.sh"
read_settings RUN=runs/w-reinforce "$@"

prompts "${data[@]}" --steps "$STEPS" --batch "$BATCH" "${prompts_args[@]}" |
  sample -n "$GROUP" --max-tokens "$MAX_TOKENS" "${sample_args[@]}" |
  verify "${verify_args[@]}" |
  advantage --estimator w-reinforce "${advantage_args[@]}" |
  update --lr "$LR" "${update_args[@]}"

evaluate
