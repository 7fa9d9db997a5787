#!/usr/bin/env bash
# Balanced batches: GRPO over two mini-batches of whole groups, each with as many winners as losers.
set -euo pipefail
# shellcheck source-path=SCRIPTDIR
source "$(dirname "$0")/settings.sh"
read_settings RUN=runs/balanced-batches "$@"

prompts "${data[@]}" --steps "$STEPS" --batch "$BATCH" "${prompts_args[@]}" |
  sample -n "$GROUP" --max-tokens "$MAX_TOKENS" "${sample_args[@]}" |
  verify "${verify_args[@]}" |
  advantage --estimator grpo "${advantage_args[@]}" |
  update --aggregate seq-mean --batching balanced --minibatches 2 --lr "$LR" "${update_args[@]}"

evaluate
