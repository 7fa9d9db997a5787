summary 'The RLVER probe: MODEL or RUN talks with a difficult user, whom SIMULATOR plays. It trains nothing.'
learns nothing
task support:test=60 --max-tokens 64 --any-run
setting GROUP=1
setting SIMULATOR=HuggingFaceTB/SmolLM2-360M-Instruct --model
setting SERVER= # The URL of a server that runs SIMULATOR.
setting TURNS=8 --count

# One model plays the user, rates the user's mood, and observes the dialogue.
simulator=model=$(quoted "$SIMULATOR")
if [[ $SERVER ]]; then
  simulator+=,server=$(quoted "$SERVER")
fi

# MAX_TOKENS limits one message. The reward is the user's final mood,
# and coherence is how well the observer could follow that mood.
prompts $TEST_SET $PROMPTS_ARGS |
  sample -n "$GROUP" --env "support:turns=$TURNS,tokens=$MAX_TOKENS" --max-tokens $((TURNS * 3 * (MAX_TOKENS + 16))) \
    --role "user:$simulator" --role "rater:$simulator" --role "observer:$simulator" $SAMPLE_ARGS |
  verify --max-failures 1 $VERIFY_ARGS |
  rlpipe eval --mean coherence --mean collapsed --mean need_addressed $EVAL_ARGS
