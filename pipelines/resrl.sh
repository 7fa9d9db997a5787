#!/usr/bin/env bash
# ResRL: GRPO that spares wrong tokens whose hidden states are like those of correct ones.
set -euo pipefail
# shellcheck source-path=SCRIPTDIR
source "$(dirname "$0")/settings.sh"
read_settings RUN=runs/resrl "$@"

prompts "${data[@]}" --steps "$STEPS" --batch "$BATCH" "${prompts_args[@]}" |
  sample -n "$GROUP" --max-tokens "$MAX_TOKENS" "${sample_args[@]}" |
  verify "${verify_args[@]}" |
  score --feature hidden:layer=-2 "${score_args[@]}" |
  advantage --estimator resrl "${advantage_args[@]}" |
  update --lr "$LR" "${update_args[@]}"

evaluate
