# shellcheck shell=bash
# Completion for bash. It asks memtrace for its commands and flags, so it is never out of date.

_memtrace_offer() {
  mapfile -t -O "${#COMPREPLY[@]}" COMPREPLY < <(compgen "$@")
}

_memtrace() {
  local memtrace=$1 word=$2 command=run first=1 commands flag value index operands=0 wanted=
  local -A values=()
  COMPREPLY=()
  commands=$("$memtrace" help --words 2>/dev/null) || return
  if ((COMP_CWORD > 1)) && [[ $'\n'$commands$'\n' == *$'\n'"${COMP_WORDS[1]}"$'\n'* ]]; then
    command=${COMP_WORDS[1]} first=2
  fi
  while IFS=$'\t' read -r flag value; do values[$flag]=$value; done < <("$memtrace" help --words "$command")

  # bash splits --flag=value into three words.
  for ((index = first; index < COMP_CWORD; index++)); do
    case ${COMP_WORDS[index]} in
      =) ;;
      -*) wanted=${values[${COMP_WORDS[index]}]:-} ;;
      *) [[ $wanted || ${COMP_WORDS[index - 1]} == = ]] || operands=$((operands + 1)); wanted= ;;
    esac
  done

  if [[ $command == run ]] && ((operands > 0)); then
    return # the program's own arguments
  elif [[ $wanted == *'|'* ]]; then
    _memtrace_offer -X '[[:upper:]]*' -W "${wanted//|/ }" -- "$word"
  elif [[ $wanted ]]; then
    return
  elif [[ $word == -* ]]; then
    _memtrace_offer -W "${!values[*]}" -- "$word"
  elif [[ $command == ctl ]] && ((operands == 0)); then
    _memtrace_offer -W "pause resume snapshot mark stacks holders stop status" -- "$word"
  elif [[ $command == help ]] || ((COMP_CWORD == 1)); then
    _memtrace_offer -W "$commands" -- "$word"
  fi
  if [[ $command == run && ${#COMPREPLY[@]} == 0 && $word != -* && $word != */* ]]; then
    _memtrace_offer -c -- "$word"
  fi
}

# Where nothing is offered, bash offers files.
complete -o default -F _memtrace memtrace
