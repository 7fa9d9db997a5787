#!/usr/bin/env bash
# SGAC: of BATCH candidates, one prompt is chosen and trained on alone for five steps.
# A boxed answer earns half a point more.
set -euo pipefail
# shellcheck source-path=SCRIPTDIR
source "$(dirname "$0")/settings.sh"
settings+=(RULE) RULE=''
read_settings RUN=runs/sgac STEPS=100 BATCH=4 "$@"

add_to_reward '0.5*regex:pattern="\\boxed\{"'
prompts "${data[@]}" --steps "$STEPS" --batch "$BATCH" "${prompts_args[@]}" |
  rounds "${RULE:-sgac:group=$GROUP}" "sample --max-tokens $MAX_TOKENS ${sample_args[*]@Q} | verify ${shaped[*]@Q}" |
  advantage --estimator grpo "${advantage_args[@]}" |
  update --aggregate seq-mean --procedure restart:every=5 --lr "$LR" "${update_args[@]}"

evaluate
