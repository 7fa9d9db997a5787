#!/usr/bin/env bash
# PAPO: GRPO that leans on the tokens which work against the entropy's trend.
set -euo pipefail
# shellcheck source-path=SCRIPTDIR
source "$(dirname "$0")/settings.sh"
read_settings RUN=runs/papo "$@"

prompts "${data[@]}" --steps "$STEPS" --batch "$BATCH" "${prompts_args[@]}" |
  sample -n "$GROUP" --max-tokens "$MAX_TOKENS" "${sample_args[@]}" |
  verify "${verify_args[@]}" |
  score --feature polarity "${score_args[@]}" |
  advantage --estimator papo "${advantage_args[@]}" |
  update --lr "$LR" "${update_args[@]}"

evaluate
