#!/usr/bin/env bash
# RLRT: in correct rows, the tokens gain that the policy would not have chosen had it seen a solution.
set -euo pipefail
# shellcheck source-path=SCRIPTDIR
source "$(dirname "$0")/settings.sh"
read_settings RUN=runs/rlrt "$@"

context=$'{question}\n\nHere is a correct solution:\n{right.completion or completion}\n\nNow solve the problem yourself.'
prompts "${data[@]}" --steps "$STEPS" --batch "$BATCH" "${prompts_args[@]}" |
  sample -n "$GROUP" --max-tokens "$MAX_TOKENS" "${sample_args[@]}" |
  verify "${verify_args[@]}" |
  score --as teacher --where correct=true --context "$context" "${score_args[@]}" |
  advantage --estimator rlrt "${advantage_args[@]}" |
  update --aggregate seq-mean --lr "$LR" "${update_args[@]}"

evaluate
