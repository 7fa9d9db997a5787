# shellcheck shell=bash disable=SC2034 # the recipes read these variables
# The settings of every recipe. They come as NAME=VALUE arguments, never from the environment.

MODEL=HuggingFaceTB/SmolLM2-135M-Instruct
DATA=       # a file of prompts; empty is the built-in arithmetic task
EVAL_DATA=  # held-out prompts, or "none"; empty is the built-in task's test split, if DATA is empty
RUN=        # each recipe has its own default
STEPS=30
BATCH=8     # prompts a step
GROUP=8     # completions of each prompt
MAX_TOKENS= # empty is 32 for the built-in task, else 512
LR=2e-4
SEED=0
# shellcheck disable=SC2034 # read by name in split_words
PROMPTS_ARGS='' SAMPLE_ARGS='' VERIFY_ARGS='' ADVANTAGE_ARGS='' UPDATE_ARGS=''

settings=(MODEL DATA EVAL_DATA RUN STEPS BATCH GROUP MAX_TOKENS LR SEED
  PROMPTS_ARGS SAMPLE_ARGS VERIFY_ARGS ADVANTAGE_ARGS UPDATE_ARGS)
prompts_args=() sample_args=() verify_args=() advantage_args=() update_args=()

refuse() {
  printf '%s: %s\n' "${0##*/}" "$1" >&2
  exit 2
}

# split_words SETTING ARRAY splits a setting at spaces, with the shell's quotes and backslashes.
# Unlike eval, it expands and runs nothing.
split_words() {
  local -n words=$2
  local text="${!1} " word='' in_word='' piece
  local single="^'([^']*)'" double='^"(([^"\]|\\.)*)"' escaped='^\\(.)' bare="^([^[:space:]'\"\\]+)"
  while [[ $text ]]; do
    if [[ $text =~ ^[[:space:]]+ ]]; then
      if [[ $in_word ]]; then words+=("$word"); fi
      word='' in_word=''
    elif [[ $text =~ $double ]]; then
      piece=${BASH_REMATCH[1]//\\\"/\"}
      word+=${piece//\\\\/\\} in_word=yes
    elif [[ $text =~ $single || $text =~ $escaped || $text =~ $bare ]]; then
      word+=${BASH_REMATCH[1]} in_word=yes
    else
      refuse "$1 has a quote that is not closed"
    fi
    text=${text:${#BASH_REMATCH[0]}}
  done
  [[ -z $in_word ]] || refuse "$1 ends in a backslash"
}

# read_settings NAME=VALUE... takes the last value given for each name.
read_settings() {
  local argument name
  for argument; do
    name=${argument%%=*}
    [[ $argument == *=* ]] || refuse "'$argument' is not NAME=VALUE; the settings are ${settings[*]}"
    [[ $name =~ ^[A-Z_]+$ && " ${settings[*]} " == *" $name "* ]] ||
      refuse "unknown setting '$name'; the settings are ${settings[*]}"
    printf -v "$name" %s "${argument#*=}"
  done

  if [[ $DATA ]]; then
    data=("$DATA") MAX_TOKENS=${MAX_TOKENS:-512} EVAL_DATA=${EVAL_DATA:-none}
  else
    data=(--task arithmetic) MAX_TOKENS=${MAX_TOKENS:-32}
  fi
  for name in MODEL RUN LR SEED; do
    [[ ${!name} ]] || refuse "$name is empty"
  done
  for name in STEPS BATCH GROUP MAX_TOKENS; do
    [[ ${!name} =~ ^[1-9][0-9]*$ ]] || refuse "$name must be a whole number above 0, not '${!name}'"
  done
  # Found now, not when the training is over.
  [[ -z $EVAL_DATA || $EVAL_DATA == none || -r $EVAL_DATA ]] || refuse "cannot read EVAL_DATA '$EVAL_DATA'"
  for name in PROMPTS_ARGS SAMPLE_ARGS VERIFY_ARGS ADVANTAGE_ARGS UPDATE_ARGS; do
    split_words "$name" "${name,,}"
  done
  command -v rlpipe >/dev/null || refuse "rlpipe is not on PATH; add the folder that holds it and the stages"
  export RLPIPE_MODEL=$MODEL RLPIPE_RUN=$RUN RLPIPE_SEED=$SEED
  # With a trap, bash outlives the signal and waits while update saves.
  interrupted=''
  trap 'interrupted=yes' INT TERM USR1
}

# evaluate samples the held-out prompts greedily from the run's latest policy.
evaluate() {
  [[ $EVAL_DATA != none ]] || return 0
  [[ -z $interrupted ]] || exit 75
  local held_out=(--task arithmetic --split test) layout=()
  if [[ $EVAL_DATA ]]; then held_out=("$EVAL_DATA"); fi
  # The prompts are written as in training, but all of them, once.
  set -- "${prompts_args[@]}"
  while (($#)); do
    case $1 in
      --steps | --step | --epochs | --batch | --lag | --limit | --split) shift ;;
      --steps=* | --step=* | --epochs=* | --batch=* | --lag=* | --limit=* | --split=* | --no-shuffle) ;;
      *) layout+=("$1") ;;
    esac
    shift
  done
  prompts "${held_out[@]}" "${layout[@]}" |
    sample --max-tokens "$MAX_TOKENS" "${sample_args[@]}" -n 1 --temperature 0 |
    verify "${verify_args[@]}" |
    rlpipe eval
}
