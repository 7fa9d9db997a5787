#!/usr/bin/env bash
# OPT-BENCH: GRPO on ten NP-hard tasks, rewarding a solution by how near it comes to a heuristic's.
# The tasks' rows name the verifier; VERIFY_ARGS='--verifier opt-bench:reward=feasible' rewards feasibility alone.
set -euo pipefail
# shellcheck source-path=SCRIPTDIR
source "$(dirname "$0")/settings.sh"
own_task=opt-bench own_task_tokens=192
read_settings RUN=runs/opt-bench "$@"

prompts "${data[@]}" --steps "$STEPS" --batch "$BATCH" "${prompts_args[@]}" |
  sample -n "$GROUP" --max-tokens "$MAX_TOKENS" "${sample_args[@]}" |
  verify "${verify_args[@]}" |
  advantage --estimator grpo "${advantage_args[@]}" |
  update --aggregate seq-mean --lr "$LR" "${update_args[@]}"

evaluate
