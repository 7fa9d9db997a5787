# shellcheck shell=bash
# Completes rlpipe and its stages. It reads their --help, so it never goes out of date.
_rlpipe() {
  local word=${COMP_WORDS[COMP_CWORD]} command=("${COMP_WORDS[0]}") choices=''
  if [[ ${command[0]##*/} == rlpipe ]] && ((COMP_CWORD > 1)); then command+=("${COMP_WORDS[1]}"); fi
  if [[ ${command[0]##*/} == rlpipe ]] && ((COMP_CWORD == 1)); then
    choices='COMMANDS'
  elif [[ $word == -* ]]; then
    choices=$("${command[@]}" --help 2>/dev/null | sed -nE 's/^ +(-[a-z], )?(--?[a-z][-a-z]*).*/\2/p')
  elif [[ ${command[1]-} == run && ${COMP_WORDS[COMP_CWORD - 1]} != = ]]; then
    choices='RECIPES'
    if ((COMP_CWORD > 2)); then choices='SETTINGS'; fi
  fi
  # shellcheck disable=SC2207 # zsh has no mapfile, and no choice holds a space
  COMPREPLY=($(compgen -W "$choices" -- "$word"))
  if [[ ${COMPREPLY[0]-} == *= ]]; then compopt -o nospace 2>/dev/null || true; fi
}
complete -o default -F _rlpipe rlpipe prompts sample verify score advantage update rounds
