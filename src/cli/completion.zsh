#compdef calltime
# Completion of calltime for zsh. The tables that _calltime_describe sets come from the command.

_calltime() {
    local -a subcommands specs
    local command=record
    _calltime_describe ''
    if ((CURRENT == 2)) && [[ $PREFIX != (-*|*/*) ]]; then
        _describe -t commands 'calltime command' subcommands || _command_names -e
        return
    fi
    if ((CURRENT > 2 && ${subcommands[(I)${(b)words[2]}:*]})); then
        command=$words[2]
        shift words
        ((CURRENT--))
    fi
    _calltime_describe $command
    local dashes=${words[(ie)--]}
    if ((dashes < CURRENT)) && [[ $specs[-1] == *:_normal ]]; then
        shift $dashes words
        ((CURRENT -= dashes))
        _normal
        return
    fi
    _arguments -s -S $specs '--help[Describe the command]'
}
