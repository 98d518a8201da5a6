# shellcheck shell=bash
# Sourced by the report tests.
here=$(realpath "$(dirname "${BASH_SOURCE[0]}")")
# shellcheck source=../lib.sh
source "$here/../lib.sh"

# build_scenes NAME [FLAG...]. Binding at start keeps the loader out of the counts.
build_scenes() {
    cc -pthread -Wl,-z,now -o "$@" "$here/scenes.c"
}

# corpus FOLDER TEXT...: one input for each text, named by its place and itself.
corpus() {
    local folder=$1 number=0
    shift
    mkdir -p "$folder"
    for text; do
        number=$((number + 1))
        printf %s "$text" >"$folder/$number-$text"
    done
}

cover() {
    "$PTEDGE" cover "$@"
}

# of_function JSON NAME FILTER: applies the filter to a function, with its blocks as .blocks.
of_function() {
    jq -rc --arg name "$2" '.modules[] as $file | $file.functions[] | select(.name == $name) |
        .address as $address | .blocks = [$file.blocks[] | select(.function == $address)] | '"$3" "$1"
}
