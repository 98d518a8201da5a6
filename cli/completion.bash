# shellcheck shell=bash
# Completion for ptedge. Commands and options come from its --help; all else is a file name.

_ptedge_options() {
    ARGP_HELP_FMT=rmargin=2000 "$1" "$2" --help 2>/dev/null |
        sed -nE 's/^ {2,6}(-[^ ,]+(, -[^ ,]+)*).*/\1/p' | tr -s ', ' '\n' | sed 's/=.*/=/; /^-?$/d'
}

_ptedge() {
    local program=${1/#\~/$HOME} words choices prefix=
    # Bash splits words at = and : too, which our options contain.
    read -ra words <<<"${COMP_LINE:0:COMP_POINT}."
    local word=${words[-1]%.} option=${words[-2]}
    [[ $word != --*=* ]] || option=${word%%=*} prefix=$option=
    COMPREPLY=()

    if ((${#words[@]} == 2)); then
        choices="--help --version $("$program" --help 2>/dev/null | awk '/^  [a-z]/ { print $1 }')"
    elif [[ $option == -- ]]; then
        mapfile -t COMPREPLY < <(compgen -c -- "$word" | sort -u)
        compopt -o filenames 2>/dev/null
        return
    elif [[ " ${words[*]} " == *' -- '* ]]; then
        return
    elif [[ $option == --source ]]; then
        choices='auto hardware native emulated'
    elif [[ $option == --mode ]]; then
        choices='auto exec fork snapshot loop'
    elif [[ $option == --heap-check ]]; then
        choices='off new all'
    elif [[ $word == -* && ! $prefix ]]; then
        choices=$(_ptedge_options "$program" "${words[1]}")
    else
        return
    fi
    word=${word#"$prefix"}
    mapfile -t COMPREPLY < <(compgen -W "$choices" -- "$word")
    # Bash replaces only its own last word, $2.
    COMPREPLY=("${COMPREPLY[@]#"${word%"$2"}"}")
    [[ ${COMPREPLY[0]-} != *= ]] || compopt -o nospace 2>/dev/null
}

complete -o default -F _ptedge ptedge
