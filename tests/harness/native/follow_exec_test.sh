#!/usr/bin/env bash
# With --follow-exec, a program that the target starts has the edges that it has by itself.
# shellcheck source=common.sh
source "$(dirname "$0")/common.sh"
scenes=$programs/scenes64

scenes_edges() {
    sed -n '/^edge scenes64 [0-9a-f]* scenes64 /p' | sort
}

set_inputs 'branches 40 exit 3' 'signals 1 threads 2' 'branches 7'
drive --edges --mode exec "$scenes" @@ <inputs | scenes_edges >expected

# follow ARGUMENT...
follow() {
    drive --edges --follow-exec "$@" <inputs >traced
    expect_equal "ends with $*" 'exit 3,exit 0,exit 0' "$(endings <traced)"
    scenes_edges <traced >actual
    expect_same "edges with $*" expected actual
    ! grep -e --follow-exec notices.txt || fail "a notice of a program that was followed"
}

for mode in exec fork snapshot; do
    for way in exec fork spawn; do follow --mode $mode "$built/launcher" $way "$scenes" @@; done
done
follow "$built/launcher" fork "$built/launcher" exec "$scenes" @@

# shellcheck disable=SC2016 # for the wrapper
printf '#!/bin/sh\nfolder=$(dirname "%s")\nexec "$folder/scenes64" "$@"\n' "$scenes" >wrapper
chmod +x wrapper
follow ./wrapper @@
follow "$built/launcher" fork ./wrapper @@
expect_equal "an entry behind a wrapper" 'exit 3,exit 0,exit 0' \
    "$(drive --follow-exec --entry act_all ./wrapper @@ <inputs | endings)"
expect_notice 'mode snapshot, workers 1,'

expect_equal "a crash behind a launcher" 'signal 11' \
    "$(drive --follow-exec "$built/launcher" fork "$scenes" <<<'crash 0' | endings)"
expect_equal "a 32-bit program, which runs untraced" 'exit 5' \
    "$(drive --follow-exec "$built/launcher" fork "$programs/scenes32" <<<'exit 5' | endings)"
expect_notice '32-bit'
set_inputs spawn vfork
same_as_untranslated snapshot --follow-exec "$built/acts" @@

drive --edges "$built/launcher" fork "$scenes" <<<'branches 40' >traced
expect_equal "edges without the option" '' "$(scenes_edges <traced)"
expect_notice '--follow-exec'
