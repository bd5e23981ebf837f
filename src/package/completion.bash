# Completes cugraphrun in bash. Commands and options come from --help, so they are those of the binary at hand.

_cugraphrun() {
    local tool=$1 word=$2 previous=$3 command=run commands words=
    commands=$("$tool" --help | sed -nE 's/^  cugraphrun \[?([a-z]+).*/\1/p' | tr '\n' ' ')
    [[ $COMP_CWORD -gt 1 && " $commands" == *" ${COMP_WORDS[1]} "* ]] && command=${COMP_WORDS[1]}
    if [[ $previous == --flags ]]; then
        words='auto_free_on_launch upload device_launch use_node_priority none'
    elif [[ $word == -* && " ${COMP_WORDS[*]:0:COMP_CWORD} " != *' -- '* ]]; then
        words=$("$tool" "$command" --help | sed -nE 's/^  (-., )?(--[a-z-]+).*/\2/p')
    elif ((COMP_CWORD == 1)); then
        words=$commands
        compopt -o filenames 2>/dev/null
        mapfile -t COMPREPLY < <(compgen -f -- "$word")
    fi
    mapfile -t -O "${#COMPREPLY[@]}" COMPREPLY < <(compgen -W "$words" -- "$word")
}

complete -o default -F _cugraphrun cugraphrun
