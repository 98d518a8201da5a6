# shellcheck shell=bash
# What the tests of the native source share.
# shellcheck disable=SC2034 # for the tests
here=$(realpath "$(dirname "${BASH_SOURCE[0]}")")
# shellcheck source=../common.sh
source "$here/../common.sh"
use_source native
built=$PTEDGE_BUILD/tests/harness/native
ulimit -S -c 0 -s 8192

# untranslated PROGRAM [@@]: as `drive --output` does, less the edges.
untranslated() {
    local line status
    while IFS= read -r line; do
        printf %s "$line" >input
        status=0
        { "${@/#@@/input}" <input || status=$?; } 2>/dev/null
        if ((status > 128)); then echo "$line signal $((status - 128))"; else echo "$line exit $status"; fi
    done
}

without_edges() {
    sed -E 's/ [0-9]+ [0-9a-f]{16}$//'
}

# same_as_untranslated MODES OPTIONS PROGRAM [@@]: in each mode, for each line of the file `inputs`.
# Each runs twice, so that it also meets what the others have left.
same_as_untranslated() {
    local modes=$1 options mode
    read -ra options <<<"$2"
    shift 2
    untranslated "$@" <inputs >once
    ! grep ' exit 99$' once || fail "$1 has no such act"
    cat once once >expected
    for mode in $modes; do
        cat inputs inputs | drive --output --timeout 60000 --mode "$mode" "${options[@]}" "$@" |
            without_edges >actual
        expect_same "$* in $mode mode ${options[*]}" expected actual
    done
}

# set_inputs LINE...
set_inputs() {
    printf '%s\n' "$@" >inputs
}

# acts_in FILE...: the names of the acts in programs/FILE.c.
acts_in() {
    local file
    for file; do sed -n '/^const struct act/,$p' "$here/programs/$file.c" | grep -oP '(?<=")[a-z-]+(?=",)'; done
}

# build_acts OUTPUT COMPILER [OPTION...]
build_acts() {
    "${@:2}" -O1 -D_GNU_SOURCE -pthread -o "$1" \
        "$here"/programs/{acts,contexts,signals,processes,files,memory,generated,defences}.c
}

# has PROGRAM WHAT: false, and says that WHAT is skipped, if the program is not installed.
has() {
    command -v "$1" >/dev/null || { skip_part "$2" "$1 is not installed" && false; }
}

# summary_line NAME ARGUMENT...: that line of `ptedge run`.
summary_line() {
    "$PTEDGE" run "${@:2}" 2>notices.txt >summary.txt || fail "run ${*:2}: $(cat notices.txt)"
    grep -a "^$1 " summary.txt || fail "run ${*:2} printed no $1"
}

# "[generated 2]" becomes one word.
numbered_modules_as_one() {
    sed -E 's/\[generated [0-9]+\]/[generated]/g'
}
