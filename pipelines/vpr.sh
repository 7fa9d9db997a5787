summary 'VPR: at each state of a game an oracle scores GROUP moves, and the game goes on with the best.'
task sokoban:size=7,boxes=1,moves=3 --max-tokens 12 # MAX_TOKENS limits one turn.
setting STEPS=16
setting GROUP=4
setting LR=5e-5
setting GAME= # The environment. By default it has the name of the task.
setting TURNS=6 --count
setting REWARD=process --choices process,outcome # With outcome only a win counts, for comparison.
setting WARM=4 --whole
setting WARM_LR=1e-3

if [[ $GAME ]]; then
  game=$GAME
elif [[ $TASK ]]; then
  game=${TASK%%:*}:history=false,turns=$TURNS
else
  refuse 'with DATA, GAME must name the environment'
fi
words WHOLE_GAME --env "$game" --max-turns "$TURNS" \
  --max-turn-tokens "$MAX_TOKENS" --max-tokens $((TURNS * (MAX_TOKENS + 1)))
evaluation sample $WHOLE_GAME

warm_start $WHOLE_GAME --follow random

if [[ $REWARD == process ]]; then
  prompts $TRAIN_SET --steps "$STEPS" --batch "$BATCH" $PROMPTS_ARGS |
    rounds "vpr:group=$GROUP,env=$(quoted "$game")" \
      'sample --max-tokens "$MAX_TOKENS" --stop "</action>" $SAMPLE_ARGS' |
    advantage --estimator vpr $ADVANTAGE_ARGS |
    update --lr "$LR" $UPDATE_ARGS
else
  prompts $TRAIN_SET --steps "$STEPS" --batch "$BATCH" $PROMPTS_ARGS |
    sample -n "$GROUP" $SAMPLE_ARGS $WHOLE_GAME |
    verify $VERIFY_ARGS |
    advantage --estimator grpo $ADVANTAGE_ARGS |
    update --lr "$LR" $UPDATE_ARGS
fi
