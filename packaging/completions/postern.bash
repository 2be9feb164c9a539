# shellcheck shell=bash
# Commands and options are read from --help, so they can't fall behind the program.

_postern_commands() {
    postern "$@" --help 2>/dev/null | sed -nE '/^Examples/q; s/^  ([a-z]+)(,( [a-z]+))? .*/\1\3/p'
}

_postern_words() {
    local -a path=()
    local word

    for word in "${COMP_WORDS[@]:1:COMP_CWORD-1}"; do
        _postern_commands "${path[@]}" | grep -qwFe "$word" || break
        path+=("$word")
    done
    case $2 in
    --ask) echo terminal queue suspend never ;;
    --provider) echo responses chat anthropic ;;
    --effort) echo none minimal low medium high xhigh max ;;
    --scope) echo once session always ;;
    --decision) echo allow deny ;;
    --by) echo rule default grant hook guardian user system ;;
    --format) echo csv ;;
    -C | -o | --policy | --read | --write | --unhide | --path | --dir | --signers | --image | --output-schema) ;;
    *)
        if [[ $1 == -* ]]; then
            postern "${path[@]}" --help 2>/dev/null | grep -oE -e '--[a-z][a-z-]+'
            return
        fi
        case "${path[*]}" in
        wrap | acp) postern wrap --list 2>/dev/null | cut -d' ' -f1 ;;
        exec | resume | undo | "audit "* | "changes "* | "policy suggest")
            ls "${XDG_STATE_HOME:-$HOME/.local/state}/postern/sessions" 2>/dev/null
            ;;
        *) _postern_commands "${path[@]}" ;;
        esac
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
