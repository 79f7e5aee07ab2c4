# shellcheck shell=bash
_unclone() {
  # COMP_WORDS would be split at each ":" and "=" too.
  local words
  read -ra words <<<"${COMP_LINE:0:COMP_POINT}"
  [[ ${COMP_LINE:COMP_POINT-1:1} == ' ' ]] && words+=('')
  mapfile -t COMPREPLY < <(unclone --complete-with-names "${words[@]:1}" 2>/dev/null)
  [[ ${COMPREPLY[0]-} != *: ]] || compopt -o nospace
}
complete -o default -F _unclone unclone
