#!/usr/bin/env bash
# DUET: half of GRPO's tokens, shared out by each prompt's history; late rollouts without an answer are cut off.
set -euo pipefail
# shellcheck source-path=SCRIPTDIR
source "$(dirname "$0")/settings.sh"
settings+=(RULE) RULE=''
read_settings RUN=runs/duet "$@"

prompts "${data[@]}" --steps "$STEPS" --batch "$BATCH" "${prompts_args[@]}" |
  rounds "${RULE:-duet:group=$GROUP,max-tokens=$MAX_TOKENS}" "sample --max-tokens $MAX_TOKENS ${sample_args[*]@Q} | verify ${verify_args[*]@Q}" |
  advantage --estimator grpo "${advantage_args[@]}" |
  update --aggregate seq-mean --lr "$LR" "${update_args[@]}"

evaluate
