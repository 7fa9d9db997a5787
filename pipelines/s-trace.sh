#!/usr/bin/env bash
# S-trace: GRPO with each token's credit passed back to earlier tokens of high entropy.
# UPDATE_ARGS='--loss p-trace' passes it to all of them.
set -euo pipefail
# shellcheck source-path=SCRIPTDIR
source "$(dirname "$0")/settings.sh"
read_settings RUN=runs/s-trace "$@"

prompts "${data[@]}" --steps "$STEPS" --batch "$BATCH" "${prompts_args[@]}" |
  sample -n "$GROUP" --max-tokens "$MAX_TOKENS" "${sample_args[@]}" |
  verify "${verify_args[@]}" |
  advantage --estimator grpo "${advantage_args[@]}" |
  update --loss s-trace --lr "$LR" "${update_args[@]}"

evaluate
