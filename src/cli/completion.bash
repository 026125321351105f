# Completion of calltime for bash. The tables that _calltime_describe prints come from the command.

# Offers the words of $1 that begin with $2.
_calltime_offer() {
    mapfile -t -O "${#COMPREPLY[@]}" COMPREPLY < <(compgen -W "$1" -- "$2")
}

# Offers what a compgen action, $1, finds for $2.
_calltime_offer_names() {
    compopt -o filenames 2>/dev/null
    mapfile -t -O "${#COMPREPLY[@]}" COMPREPLY < <(compgen -A "$1" -- "$2")
}

_calltime_offer_value() {
    case $1 in
    FILE) _calltime_offer_names file "$2" ;;
    DIR) _calltime_offer_names directory "$2" ;;
    PID) _calltime_offer "$(cd /proc && echo [0-9]*)" "$2" ;;
    *'|'*) _calltime_offer "${1//|/ }" "$2" ;;
    esac
}

_calltime() {
    local word=${COMP_WORDS[COMP_CWORD]} command=record first=1 pending='' operands=0 ended='' i
    local commands operand
    local -A options
    COMPREPLY=()
    _calltime_describe ''
    if ((COMP_CWORD > 1)) && [[ " $commands " == *" ${COMP_WORDS[1]} "* ]]; then
        command=${COMP_WORDS[1]} first=2
    fi
    _calltime_describe "$command"

    # bash parts --name=value into three words.
    for ((i = first; i < COMP_CWORD; i++)); do
        if [[ $pending ]]; then
            [[ ${COMP_WORDS[i]} == = ]] || pending=''
        elif [[ $ended || ${COMP_WORDS[i]} != -* ]]; then
            ((++operands))
            [[ $operand != PROGRAM ]] || ended=yes
        elif [[ ${COMP_WORDS[i]} == -- ]]; then
            ended=yes
        else
            pending=${options[${COMP_WORDS[i]}]-}
        fi
    done

    if [[ $pending ]]; then
        _calltime_offer_value "$pending" "${word#=}"
    elif [[ $word == -* && ! $ended ]]; then
        _calltime_offer "--help ${!options[*]}" "$word"
        ((COMP_CWORD > 1)) || _calltime_offer --version "$word"
    elif ((COMP_CWORD == 1)) && [[ $word != */* ]]; then
        _calltime_offer "$commands" "$word"
        ((${#COMPREPLY[@]})) || _calltime_offer_names command "$word"
    elif [[ $operand != PROGRAM ]]; then
        _calltime_offer_value "$operand" "$word"
    elif ((operands == 0)) && [[ $word != */* ]]; then
        _calltime_offer_names command "$word"
    else
        _calltime_offer_names file "$word"
    fi
}

complete -F _calltime calltime
