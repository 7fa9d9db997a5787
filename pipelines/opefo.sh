#!/usr/bin/env bash
# OPEFO: GRPO that balances the pushes which raise and lower the entropy, strictly on-policy.
set -euo pipefail
# shellcheck source-path=SCRIPTDIR
source "$(dirname "$0")/settings.sh"
read_settings RUN=runs/opefo "$@"

prompts "${data[@]}" --steps "$STEPS" --batch "$BATCH" "${prompts_args[@]}" |
  sample -n "$GROUP" --max-tokens "$MAX_TOKENS" "${sample_args[@]}" |
  verify "${verify_args[@]}" |
  score --feature polarity "${score_args[@]}" |
  advantage --estimator opefo "${advantage_args[@]}" |
  update --lr "$LR" "${update_args[@]}"

evaluate
