#!/usr/bin/env bash
# SORT: a group that failed is repaired with its demonstration, most on the tokens that a plan makes likelier.
set -euo pipefail
# shellcheck source-path=SCRIPTDIR
source "$(dirname "$0")/settings.sh"
settings+=(RULE) RULE=''
read_settings RUN=runs/sort "$@"

prompts "${data[@]}" --steps "$STEPS" --batch "$BATCH" "${prompts_args[@]}" |
  rounds "${RULE:-sort:group=$GROUP}" "sample --max-tokens $MAX_TOKENS ${sample_args[*]@Q} | verify ${verify_args[*]@Q}" |
  score --as teacher --where is_demonstration=true --context $'{question}\n\nFollow this plan:\n{plan}' "${score_args[@]}" |
  advantage --estimator grpo "${advantage_args[@]}" |
  update --aggregate seq-mean --lr "$LR" "${update_args[@]}"

evaluate
