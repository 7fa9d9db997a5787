#!/usr/bin/env bash
# REINFORCE++: each token's return, whitened over the whole step, with no groups.
# ADVANTAGE_ARGS='--estimator reinforce-pp:baseline=true' first takes off each group's mean.
set -euo pipefail
# shellcheck source-path=SCRIPTDIR
source "$(dirname "$0")/settings.sh"
read_settings RUN=runs/reinforce-pp "$@"

prompts "${data[@]}" --steps "$STEPS" --batch "$BATCH" "${prompts_args[@]}" |
  sample -n "$GROUP" --max-tokens "$MAX_TOKENS" "${sample_args[@]}" |
  verify "${verify_args[@]}" |
  advantage --estimator reinforce-pp "${advantage_args[@]}" |
  update --lr "$LR" "${update_args[@]}"

evaluate
