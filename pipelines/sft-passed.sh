#!/usr/bin/env bash
# Supervised fine-tuning on the model's own completions that passed.
set -euo pipefail
# shellcheck source-path=SCRIPTDIR
source "$(dirname "$0")/settings.sh"
read_settings RUN=runs/sft-passed "$@"

prompts "${data[@]}" --steps "$STEPS" --batch "$BATCH" "${prompts_args[@]}" |
  sample -n "$GROUP" --max-tokens "$MAX_TOKENS" "${sample_args[@]}" |
  verify "${verify_args[@]}" |
  advantage --estimator psr "${advantage_args[@]}" |
  update --loss sft --lr "$LR" "${update_args[@]}"

evaluate
