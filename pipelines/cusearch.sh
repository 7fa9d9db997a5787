summary 'CuSearch: GRPO on search episodes, training only on the half that searched deepest.'
task multi-hop:level=1-2 --max-tokens 192
setting MODE=auto # Or phase.
setting CORPUS= # A file to search instead of each row's own documents.
setting WARM=12 --whole
setting WARM_LR=1e-3

if [[ $CORPUS ]]; then
  search="search:corpus=$(quoted "$CORPUS")"
  flags sample --tool "$search" --max-turns 6
else
  flags sample --env multi-hop
fi

warm_start --follow solution_turns

prompts $TRAIN_SET --steps "$STEPS" --batch "$BATCH" $PROMPTS_ARGS |
  sample -n "$GROUP" --max-tokens "$MAX_TOKENS" $SAMPLE_ARGS |
  verify $VERIFY_ARGS |
  advantage --estimator "cusearch:mode=$MODE" $ADVANTAGE_ARGS |
  update --aggregate seq-mean --lr "$LR" $UPDATE_ARGS
