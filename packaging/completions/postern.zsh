#compdef postern
# Commands and options are read from --help, so they can't fall behind the program.

local -a choices command_path below
local dashes=${words[(i)--]} previous=${words[CURRENT-1]}

if (( dashes < CURRENT )); then
    shift $dashes words
    (( CURRENT -= dashes ))
    _normal
    return
fi

if (( CURRENT == 2 )); then
    choices=(${(f)"$(postern --help | sed -n '/^Examples/q; s/^  \([a-z]*\)   *\(.*\)/\1:\2/p')"})
    _describe command choices
    return
fi

local -A values=(
    --ask 'terminal queue suspend never'
    --provider 'responses chat anthropic'
    --effort 'none minimal low medium high xhigh max'
    --scope 'once session always'
    --decision 'allow deny'
    --by 'rule default grant hook guardian user system'
    --format csv
)
command_path=(${words[2]})
below=($(postern $command_path --help 2>/dev/null | sed -nE '/^Examples/q; s/^  ([a-z]+)(,( [a-z]+))? .*/\1\3/p'))
(( CURRENT > 3 && $#below )) && command_path+=(${words[3]})

if (( ${+values[$previous]} )); then
    compadd -- ${=values[$previous]}
elif [[ $previous == (-C|-o|--policy|--read|--write|--unhide|--path|--dir|--signers|--image|--output-schema) ]]; then
    _files
elif [[ $PREFIX == -* ]]; then
    compadd -- ${(fu)"$(postern $command_path --help 2>/dev/null | grep -oE -e '--[a-z][a-z-]+')"}
elif (( CURRENT == 3 && $#below )); then
    compadd -- $below
elif [[ ${words[2]} == (wrap|acp) ]]; then
    compadd -- $(postern wrap --list 2>/dev/null | cut -d' ' -f1)
elif [[ $command_path == (exec|resume|undo|"audit "*|"changes "*|"policy suggest") ]]; then
    compadd -- ${XDG_STATE_HOME:-$HOME/.local/state}/postern/sessions/*(N:t)
else
    _files
fi
