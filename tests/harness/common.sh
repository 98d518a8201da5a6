# shellcheck shell=bash
# What the tests of the harness share.
# shellcheck source=../lib.sh
source "$(dirname "${BASH_SOURCE[0]}")/../lib.sh"

# shellcheck disable=SC2034 # for the tests
programs=$PTEDGE_BUILD/tests/harness/programs
tools=$PTEDGE_BUILD/tests/bin
how=emulated # or native; or untraced, with no trace
export TMPDIR=$scratch

# use_source NAME: also sets `widths`, the bits of the programs that it runs.
# shellcheck disable=SC2034 # for the tests
use_source() {
    how=$1 widths=(64 32)
    [[ $how != native ]] || widths=(64)
    [[ $how != emulated ]] || need_qemu
}

# drive [OPTION...] TARGET...: runs each line of standard input; notices go to notices.txt.
drive() {
    "$tools/drive_$how" "$@" 2>notices.txt || fail "drive $*: $(cat notices.txt)"
}

# How each run of drive ended, as "exit 0,signal 11".
endings() {
    grep -oE '(exit [0-9]+|signal [0-9]+|timeout)( lost)?( damaged)? [0-9]+ [0-9a-f]{16}$' |
        sed -E 's/ [0-9]+ [0-9a-f]{16}$//' | paste -sd,
}

expect_notice() {
    grep -qE -- "$1" notices.txt || fail "no notice '$1' in: $(cat notices.txt)"
}

# expect_same WHAT EXPECTED_FILE ACTUAL_FILE
expect_same() {
    [[ -s $2 ]] || fail "$1: nothing to compare with"
    diff "$2" "$3" >difference.txt || fail "$1 (< expected, > actual): $(head -20 difference.txt)"
}

# address_of SYMBOL PROGRAM. Newer 32-bit start-up code hands glibc a __wrap_main that jumps to main.
address_of() {
    nm "$2" | awk -v name="$1" '$3 == name || $3 == "__wrap_" name { print $3 == name, $1 }' |
        sort | awk 'NR == 1 { print $2 }'
}

# wait_until WHAT COMMAND...
wait_until() {
    local what=$1 try
    shift
    for ((try = 0; try < 600; try++)); do
        "$@" && return
        sleep 0.05
    done
    fail "waited 30 seconds until $what"
}

descendants() {
    local child
    for child in $(pgrep -P "$1"); do
        echo "$child"
        descendants "$child"
    done
}

all_dead() {
    local pid
    for pid; do
        [[ $(ps -o state= -p "$pid") =~ ^Z?$ ]] || return 1
    done
}

# start_session [OPTION...] TARGET...: a drive in the background, whose pid is $session.
start_session() {
    rm -f requests replies
    mkfifo requests replies
    "$tools/drive_$how" "$@" <requests >replies 2>notices.txt &
    session=$!
    exec {requests}>requests {replies}<replies
}

send() {
    echo "$1" >&"$requests"
}

receive() {
    read -r -t 60 -u "$replies" reply || fail "no reply: $(cat notices.txt)"
    echo "$reply"
}

ask() {
    send "$1"
    receive
}

end_session() {
    exec {requests}>&- {replies}<&-
    wait "$session"
}
