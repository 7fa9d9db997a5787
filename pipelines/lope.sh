#!/usr/bin/env bash
# LoPE: prompts that always failed are sampled again behind Lorem Ipsum, and the successes train without it.
set -euo pipefail
# shellcheck source-path=SCRIPTDIR
source "$(dirname "$0")/settings.sh"
settings+=(RULE) RULE=''
read_settings RUN=runs/lope "$@"

prompts "${data[@]}" --steps "$STEPS" --batch "$BATCH" "${prompts_args[@]}" |
  rounds "${RULE:-lope:group=$GROUP,more=$((3*GROUP))}" "sample --max-tokens $MAX_TOKENS ${sample_args[*]@Q} | verify ${verify_args[*]@Q}" |
  advantage --estimator grpo "${advantage_args[@]}" |
  update --aggregate token-mean --lr "$LR" "${update_args[@]}"

evaluate
