#!/usr/bin/env bash
# EXPO: GRPO with a KL term that grows with accuracy, on prompts that the model solves about half the time.
# The curriculum needs to see each prompt several times.
set -euo pipefail
# shellcheck source-path=SCRIPTDIR
source "$(dirname "$0")/settings.sh"
read_settings RUN=runs/expo "$@"

prompts "${data[@]}" --steps "$STEPS" --batch "$BATCH" --curriculum gaussian "${prompts_args[@]}" |
  sample -n "$GROUP" --max-tokens "$MAX_TOKENS" "${sample_args[@]}" |
  verify "${verify_args[@]}" |
  advantage --estimator grpo "${advantage_args[@]}" |
  update --aggregate seq-mean --kl 0.02 --kl-term akl --lr "$LR" "${update_args[@]}"

evaluate
