#!/usr/bin/env bash
# HORA: half of the rollouts go to the prompts where a success is likeliest to be new.
set -euo pipefail
# shellcheck source-path=SCRIPTDIR
source "$(dirname "$0")/settings.sh"
settings+=(RULE) RULE=''
read_settings RUN=runs/hora "$@"

prompts "${data[@]}" --steps "$STEPS" --batch "$BATCH" "${prompts_args[@]}" |
  rounds "${RULE:-hora:group=$GROUP}" "sample --max-tokens $MAX_TOKENS ${sample_args[*]@Q} | verify ${verify_args[*]@Q}" |
  advantage --estimator grpo "${advantage_args[@]}" |
  update --aggregate seq-mean --lr "$LR" "${update_args[@]}"

evaluate
