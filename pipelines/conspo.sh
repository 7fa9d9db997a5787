#!/usr/bin/env bash
# ConSPO: makes each correct completion likelier than its group's wrong ones, by a growing margin.
set -euo pipefail
# shellcheck source-path=SCRIPTDIR
source "$(dirname "$0")/settings.sh"
read_settings RUN=runs/conspo "$@"

prompts "${data[@]}" --steps "$STEPS" --batch "$BATCH" "${prompts_args[@]}" |
  sample -n "$GROUP" --max-tokens "$MAX_TOKENS" "${sample_args[@]}" |
  verify "${verify_args[@]}" |
  update --loss conspo --lr "$LR" "${update_args[@]}"

evaluate
