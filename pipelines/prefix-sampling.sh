#!/usr/bin/env bash
# Prefix Sampling: groups that are nearly all wrong or all right are replayed from the start of the odd one out.
set -euo pipefail
# shellcheck source-path=SCRIPTDIR
source "$(dirname "$0")/settings.sh"
settings+=(RULE) RULE=''
read_settings RUN=runs/prefix-sampling "$@"

prompts "${data[@]}" --steps "$STEPS" --batch "$BATCH" "${prompts_args[@]}" |
  rounds "${RULE:-prefix-sampling:group=$GROUP}" "sample --max-tokens $MAX_TOKENS ${sample_args[*]@Q} | verify ${verify_args[*]@Q}" |
  advantage --estimator grpo "${advantage_args[@]}" |
  update --aggregate seq-mean --lr "$LR" "${update_args[@]}"

evaluate
