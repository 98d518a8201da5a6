#!/usr/bin/env bash
# One worker serves runs that free, move or protect memory from start-up, and gives each the edges of
# a fork. When a run does cost a worker, the notice names the system call.
# shellcheck source=common.sh
source "$(dirname "$0")/common.sh"

# one_worker_serves PROGRAM FILTER
one_worker_serves() {
    acts_in memory files | grep -v confine >inputs
    drive --output --mode fork "$1" @@ <inputs | $2 >once
    cat once once >forked
    cat inputs inputs | drive --output "$1" @@ | $2 >restored
    expect_notice 'mode snapshot, workers 1,'
    expect_same "snapshots of $1" forked restored
}

one_worker_serves "$built/acts" cat
build_acts static cc -static
# Its C library is traced, and strcmp's path depends on where the stack is in each process.
one_worker_serves "$PWD/static" without_edges

set_inputs confine confine
drive --output "$built/acts" @@ <inputs >/dev/null
expect_notice 'prctl'
expect_notice 'workers 2,'

# same_as_forks OPTION...
same_as_forks() {
    drive --timeout 60000 --mode fork "$@" <inputs >forked
    drive --timeout 60000 --mode snapshot "$@" <inputs >restored
    expect_same "snapshots of $*" forked restored
}

# No system call ends these runs, so none tells the runtime that its copy of the input is old.
set_inputs 'read a byte at a time' short
same_as_forks --exit finish "$built/leftovers"

# Together these map more files than the runtime has numbers for.
set_inputs many many many load
same_as_forks "$built/leftovers" "$programs/libodd64.so"
