#!/usr/bin/env bash
# LPO: moves each group's ratios towards a softmax of its rewards, over two mini-batches.
set -euo pipefail
# shellcheck source-path=SCRIPTDIR
source "$(dirname "$0")/settings.sh"
read_settings RUN=runs/lpo "$@"

prompts "${data[@]}" --steps "$STEPS" --batch "$BATCH" "${prompts_args[@]}" |
  sample -n "$GROUP" --max-tokens "$MAX_TOKENS" "${sample_args[@]}" |
  verify "${verify_args[@]}" |
  update --loss lpo --minibatches 2 --lr "$LR" "${update_args[@]}"

evaluate
