#!/usr/bin/env bash
# HTPO: DAPO's loss, changed for some tokens by the prompt's difficulty, the verdict and the entropy.
set -euo pipefail
# shellcheck source-path=SCRIPTDIR
source "$(dirname "$0")/settings.sh"
read_settings RUN=runs/htpo "$@"

prompts "${data[@]}" --steps "$STEPS" --batch "$BATCH" "${prompts_args[@]}" |
  sample -n "$GROUP" --max-tokens "$MAX_TOKENS" "${sample_args[@]}" |
  verify "${verify_args[@]}" |
  advantage --estimator grpo "${advantage_args[@]}" |
  update --loss htpo --minibatches 2 --lr "$LR" "${update_args[@]}"

evaluate
