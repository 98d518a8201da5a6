#!/usr/bin/env bash
# usage: crashes_test.sh SOURCE
# What is a crash, although the process exits, and what is none.
# shellcheck source=common.sh
source "$(dirname "$0")/common.sh"
use_source "$1"

cat >table <<'END'
child-crash 0:signal 11
child-crash 3:signal 6
grandchild-crash 1:signal 8
child-crash 5:exit 0
kill-child 6:exit 0
kill-child 11:exit 0
handler-exit 0:signal 11
handler-exit 3:signal 6
stack-handler-exit 2:signal 4
recover-exit 0:exit 0
recover-exit 3:exit 0
survive 0 resume 2 exit 1:exit 1
survive 0 handler-exit 1:signal 8
wild-call 0:signal 11
exit 42:signal 6
exit 101:exit 101
END
[[ $how == untraced ]] || echo 'program-crash 0:signal 11' >>table

# check OPTION... TARGET
check() {
    expect_equal "$*" "$(cut -d: -f2 table | paste -sd,)" \
        "$(cut -d: -f1 table | drive --crash-exit 42 --timeout 60000 "$@" | endings)"
}

check "$programs/scenes64"
check --mode fork "$programs/scenes64"
[[ $how == native ]] || check "$programs/scenes32"
[[ $how == untraced ]] || check --mode exec "$programs/scenes_static"

expect_equal "a parent that waits for ever" 'signal 11' \
    "$(drive --timeout 60000 "$programs/scenes64" <<<'child-crash 0 hang 0' | endings)"
