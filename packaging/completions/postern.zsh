#compdef postern
# Options are read from --help, so they can't fall behind the program.

local -a choices command_path
local dashes=${words[(i)--]}

if (( dashes < CURRENT )); then
    shift $dashes words
    (( CURRENT -= dashes ))
    _normal
    return
fi

local -A below=(
    approvals 'list allow deny grants revoke'
    audit 'show summary verify export report'
    batch 'run render'
    changes 'list diff apply discard restore'
    policy 'init check show trust explain allow deny suggest'
)
local -A values=(
    --ask 'terminal queue suspend never'
    --provider 'responses chat anthropic'
    --scope 'once session always'
    --decision 'allow deny'
    --by 'rule default grant hook guardian user system'
    --format csv
)
command_path=(${words[2]})
(( CURRENT > 3 && ${+below[${words[2]}]} )) && command_path+=(${words[3]})

if (( CURRENT == 2 )); then
    choices=(${(f)"$(postern --help | sed -n '/^Examples/q; s/^  \([a-z]*\)   *\(.*\)/\1:\2/p')"})
    _describe command choices
elif (( ${+values[${words[CURRENT-1]}]} )); then
    compadd -- ${=values[${words[CURRENT-1]}]}
elif [[ $PREFIX == -* ]]; then
    compadd -- ${(fu)"$(postern $command_path --help 2>/dev/null | grep -oE -e '--[a-z][a-z-]+')"}
elif (( CURRENT == 3 && ${+below[${words[2]}]} )); then
    compadd -- ${=below[${words[2]}]}
elif [[ ${words[2]} == (resume|undo|audit|changes) && ${words[CURRENT-1]} != (-o|-C|--path|--call|--since) ]]; then
    compadd -- ${XDG_STATE_HOME:-$HOME/.local/state}/postern/sessions/*(N:t)
else
    _files
fi
