#!/usr/bin/env bash
# RLOO: each reward less the mean of the others in its group.
# A completion is one action, so its token losses are summed. There is no KL term in the reward.
set -euo pipefail
# shellcheck source-path=SCRIPTDIR
source "$(dirname "$0")/settings.sh"
read_settings RUN=runs/rloo "$@"

prompts "${data[@]}" --steps "$STEPS" --batch "$BATCH" "${prompts_args[@]}" |
  sample -n "$GROUP" --max-tokens "$MAX_TOKENS" "${sample_args[@]}" |
  verify "${verify_args[@]}" |
  advantage --estimator rloo "${advantage_args[@]}" |
  update --aggregate seq-sum --lr "$LR" "${update_args[@]}"

evaluate
