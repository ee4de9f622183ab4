/** The shells' side of completion. Each asks sonde how the word at the cursor can go on, and else offers files. */

const BASH = `_sonde() {
  local ending before=\${COMP_LINE:0:COMP_POINT}
  COMPREPLY=()
  while IFS= read -r ending; do
    # Outside quotes, what is inserted must be escaped.
    [[ \${before%"$2"} == *[\\'\\"] || -z $ending ]] || printf -v ending %q "$ending"
    COMPREPLY+=("$2$ending")
  done < <("\${1/#\\~/$HOME}" completion --before="$before" --after="\${COMP_LINE:COMP_POINT}" 2>/dev/null)
}
complete -o default -F _sonde sonde`;

const ZSH = `#compdef sonde
_sonde() {
  local ending
  local -a found
  \${(Q)~words[1]} completion --before="\${words[1,CURRENT-1]} $QIPREFIX$PREFIX" \\
    --after="$SUFFIX$QISUFFIX \${words[CURRENT+1,-1]}" 2>/dev/null |
    while IFS= read -r ending; do found+=("\${(Q)PREFIX}$ending"); done
  compadd -a found || _files
}
if [[ $funcstack[1] == _sonde ]]; then _sonde "$@"; else compdef _sonde sonde; fi`;

export const SCRIPTS = { bash: BASH, zsh: ZSH } as const;
