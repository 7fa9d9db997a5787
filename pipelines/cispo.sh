#!/usr/bin/env bash
# CISPO: caps each token's weight where PPO would cut its gradient, over two mini-batches.
set -euo pipefail
# shellcheck source-path=SCRIPTDIR
source "$(dirname "$0")/settings.sh"
read_settings RUN=runs/cispo "$@"

prompts "${data[@]}" --steps "$STEPS" --batch "$BATCH" "${prompts_args[@]}" |
  sample -n "$GROUP" --max-tokens "$MAX_TOKENS" "${sample_args[@]}" |
  verify "${verify_args[@]}" |
  advantage --estimator grpo "${advantage_args[@]}" |
  update --loss cispo --minibatches 2 --lr "$LR" "${update_args[@]}"

evaluate
