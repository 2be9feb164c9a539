# shellcheck shell=bash
# Commands and options are read from --help, so they can't fall behind the program.

_postern_words() {
    local -a path=()
    local word

    for word in "${COMP_WORDS[@]:1:COMP_CWORD-1}"; do
        [[ $word == -* || ${#path[@]} == 2 || ${path[0]-} =~ ^(run|agent|resume|acp|mcp|serve|undo|redo)$ ]] && break
        path+=("$word")
    done
    case $2 in
    --ask) echo terminal queue suspend never ;;
    --provider) echo responses chat anthropic ;;
    --scope) echo once session always ;;
    --decision) echo allow deny ;;
    --by) echo rule default grant hook guardian user system ;;
    --format) echo csv ;;
    -C | -o | --policy | --read | --write | --unhide | --path | --call | --since) ;;
    *)
        if [[ $1 == -* ]]; then
            postern "${path[@]}" --help 2>/dev/null | grep -oE -e '--[a-z][a-z-]+'
        elif [[ ${#path[@]} == 0 ]]; then
            postern --help | sed -n '/^Examples/q; s/^  \([a-z]*\)  .*/\1/p'
        else
            case "${path[*]}" in
            approvals) echo list allow deny grants revoke ;;
            audit) echo show summary verify export report ;;
            batch) echo run render ;;
            changes) echo list diff apply discard restore ;;
            policy) echo init check show trust explain allow deny suggest ;;
            resume | undo | "audit "* | "changes "* | "policy suggest")
                ls "${XDG_STATE_HOME:-$HOME/.local/state}/postern/sessions" 2>/dev/null
                ;;
            esac
        fi
        ;;
    esac
}

_postern() {
    local current=${COMP_WORDS[COMP_CWORD]} word

    COMPREPLY=()
    # What follows -- is another program's command line.
    [[ " ${COMP_WORDS[*]:0:COMP_CWORD} " == *" -- "* ]] && return
    for word in $(_postern_words "$current" "${COMP_WORDS[COMP_CWORD - 1]}"); do
        [[ $word == "$current"* ]] && COMPREPLY+=("$word")
    done
    return 0
}

complete -o bashdefault -o default -F _postern postern
