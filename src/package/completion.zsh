#compdef cugraphrun
# Completes cugraphrun in zsh. Commands and options come from --help, so they are those of the binary at hand.

local -a commands options
local tool=$words[1] command=run
commands=(${(f)"$($tool --help | sed -nE 's/^  cugraphrun \[?([a-z]+).*  ([a-z].*)/\1:\2/p')"})
(( CURRENT > 2 && ${commands[(I)${(b)words[2]}:*]} )) && command=$words[2]

if (( ${words[(i)--]} < CURRENT )) && [[ $command == capture ]]; then
    local -i skipped=${words[(i)--]}
    shift $skipped words
    (( CURRENT -= skipped ))
    _normal
elif [[ $words[CURRENT-1] == --flags ]]; then
    _values -s , flag auto_free_on_launch upload device_launch use_node_priority none
elif [[ $PREFIX == -* ]]; then
    options=(${(f)"$($tool $command --help | sed -nE 's/^  (-., )?(--[a-z-]+)[^ ]* +(.*)/\2:\3/p')"})
    _describe option options
else
    (( CURRENT == 2 )) && _describe command commands
    _files
fi
