#!/usr/bin/env bash
# BOLT: fits the base model's own samples, weighted by exp(reward / beta).
# For another round, give this run as MODEL to a new one.
set -euo pipefail
# shellcheck source-path=SCRIPTDIR
source "$(dirname "$0")/settings.sh"
read_settings RUN=runs/bolt "$@"

prompts "${data[@]}" --steps "$STEPS" --batch "$BATCH" "${prompts_args[@]}" |
  sample -n "$GROUP" --max-tokens "$MAX_TOKENS" --policy base "${sample_args[@]}" |
  verify "${verify_args[@]}" |
  advantage --estimator bolt "${advantage_args[@]}" |
  update --loss sft --aggregate seq-sum --lr "$LR" "${update_args[@]}"

evaluate
