# shellcheck shell=bash
# Completes rlpipe and its stages. It reads the flags from their --help, so they never go out of date.
_rlpipe() {
  local word=${COMP_WORDS[COMP_CWORD]}
  local previous=${COMP_WORDS[COMP_CWORD - 1]}
  local program=${COMP_WORDS[0]##*/}
  local command=("${COMP_WORDS[0]}")
  if [[ $program == rlpipe ]] && ((COMP_CWORD > 1)); then
    command+=("${COMP_WORDS[1]}")
  fi

  # With no choices, the shell completes file names. It takes the = of a setting for a word of its own.
  local choices=''
  if [[ $program == rlpipe ]] && ((COMP_CWORD == 1)); then
    choices='@COMMANDS@'
  elif [[ $word == -* ]]; then
    choices=$("${command[@]}" --help 2>/dev/null | sed -nE 's/^ +(-[a-z], )?(--?[a-z][-a-z]*).*/\2/p')
  elif [[ ${command[1]-} == run ]] && ((COMP_CWORD == 2)); then
    choices='@RECIPES@'
  elif [[ ${command[1]-} == run && $previous != = ]]; then
    choices='@SETTINGS@'
  fi

  # shellcheck disable=SC2207 # zsh has no mapfile, and no choice holds a space.
  COMPREPLY=($(compgen -W "$choices" -- "$word"))
  if [[ ${COMPREPLY[0]-} == *= ]]; then
    compopt -o nospace 2>/dev/null || true # The value follows without a space.
  fi
}
complete -o default -F _rlpipe rlpipe prompts sample verify score advantage update rounds
