#!/usr/bin/env bash
# CIPO: the policy also learns to review its own attempts, and is penalised for spoiling a correct one.
set -euo pipefail
# shellcheck source-path=SCRIPTDIR
source "$(dirname "$0")/settings.sh"
settings+=(RULE) RULE=''
read_settings RUN=runs/cipo "$@"

prompts "${data[@]}" --steps "$STEPS" --batch "$BATCH" "${prompts_args[@]}" |
  rounds "${RULE:-cipo:group=$GROUP}" "sample --max-tokens $MAX_TOKENS ${sample_args[*]@Q} | verify ${verify_args[*]@Q}" |
  advantage --estimator cipo "${advantage_args[@]}" |
  update --aggregate seq-mean --lr "$LR" "${update_args[@]}"

evaluate
