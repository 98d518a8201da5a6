# shellcheck shell=bash
# Sourced by the triage tests.
here=$(realpath "$(dirname "${BASH_SOURCE[0]}")")
# shellcheck source=../../lib.sh
source "$here/../../lib.sh"

# build_bugs NAME [FLAG...]
build_bugs() {
    cc -w -pthread -fno-stack-protector -o "$@" "$here/bugs.c"
}

# inputs FOLDER TEXT...: a file for each text, named by it; printf's escapes count.
inputs() {
    mkdir -p "$1"
    for text in "${@:2}"; do
        printf %b "$text" >"$1/${text//\\/}"
    done
}

# triage ARGUMENT...: leaves bugs.json and bugs.txt.
triage() {
    "$PTEDGE" triage --json bugs.json "$@" >bugs.txt 2>errors.txt || fail "triage $*: $(cat errors.txt)"
}

# of_bug INPUT FILTER: applies the filter to the bucket of the input with that name.
of_bug() {
    jq -rc --arg name "/$1" '.buckets[] | select(any(.inputs[]; endswith($name))) | '"$2" bugs.json
}

# The names of the inputs, a word for each bucket, in order of name.
groups() {
    jq -r '[.buckets[] | [.inputs[] | sub(".*/"; "")] | sort | join("+")] | sort | join(" ")' bugs.json
}

# expect_bug INPUT KIND FUNCTIONS: the last is a pattern for those of its stack.
expect_bug() {
    local stack
    expect_equal "the kind of $1" "$2" "$(of_bug "$1" .kind)"
    stack=$(of_bug "$1" '[.frames[].function // "?"] | join(" ")')
    [[ $stack =~ ^$3$ ]] || fail "the stack of $1 is '$stack', not '$3'"
}
