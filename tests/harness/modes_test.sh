#!/usr/bin/env bash
# usage: modes_test.sh SOURCE
# Which mode and modules are picked, and what follows when a run cannot be undone.
# shellcheck source=common.sh
source "$(dirname "$0")/common.sh"
use_source "$1"
scenes=$programs/scenes64

lines() {
    printf '%s\n' "$@"
}

for mode in exec fork snapshot; do
    lines 'exit 1' 'crash 0' 'close 0 exit 2' 'crash 3' '_exit 3' 'execute 0' '' >inputs
    expect_equal "$mode mode" 'exit 1,signal 11,exit 2,signal 6,exit 3,exit 0,exit 0' \
        "$(drive --mode $mode "$scenes" @@ <inputs | endings)"
    [[ $how == untraced ]] || expect_notice 'another program with execve'
done

# Each of these costs a worker, and the next run is as if it had not happened.
lines 'globals 1' 'leave-thread 0' 'globals 1' 'daemon 0' 'globals 1' 'protect 0' 'globals 1' \
    'close-range 3' 'globals 1' 'confine 0' 'confine 0' 'make-timer 0' 'globals 1' >inputs
drive --output "$scenes" @@ <inputs >restored
if [[ $how == native ]]; then # it ends threads, and undoes the rest
    expect_notice 'mode snapshot, workers 5,'
    changes=('left a child' 'a setting.*prctl' 'a setting.*timer_create')
else
    expect_notice 'mode snapshot, workers 8,'
    changes=('left a thread' 'left a child' 'protected memory' 'closed descriptors' 'a setting')
fi
for change in "${changes[@]}"; do
    expect_notice "$change.*cannot undo"
done
[[ $how != emulated ]] || expect_notice 'protected memory.*system call mprotect'
drive --output --mode fork "$scenes" @@ <inputs >forked
sed -i /^daemon/d forked restored # the child may or may not have started
expect_same "runs after a lasting change" forked restored

# repeat COUNT LINE
repeat() {
    seq "$1" | sed "s/.*/$2/"
}

repeat 14 'make-timer 0' >inputs
drive "$scenes" <inputs | uniq >results
expect_notice 'using fork mode.*a setting'
expect_equal "results across the change of mode" 'exit 0' "$(endings <results)"
drive --mode snapshot "$scenes" <inputs >/dev/null
expect_notice 'mode snapshot, workers 14,'
{ repeat 9 'make-timer 0' && repeat 9 'exit 0' && repeat 9 'make-timer 0'; } | drive "$scenes" >/dev/null
expect_notice 'mode snapshot'
if [[ $how == untraced ]]; then
    { repeat 14 'make-timer 0' && repeat 600 'exit 0'; } | drive "$scenes" >/dev/null
    expect_notice 'mode snapshot, workers 51.,'
fi

# expect_mode PATTERN: only the native source needs no slower mode.
expect_mode() {
    if [[ $how == native ]]; then expect_notice 'mode snapshot'; else expect_notice "$1"; fi
}

expect_equal "exits past the C library" 'exit 7' \
    "$(repeat 14 'exit-group 7' | drive "$scenes" | uniq | endings)"
expect_mode 'using fork mode.*system call of its own'

expect_equal "a static program" 'exit 4,signal 8' \
    "$(lines 'exit 4' 'crash 1' | drive "$programs/scenes_static" | endings)"
expect_mode 'using exec mode.*linked statically'
expect_equal "threads before main" 'exit 4' \
    "$(drive --env EARLY_THREAD=1 "$scenes" <<<'exit 4' | endings)"
expect_mode 'using exec mode.*threads before main'

# What comes before the entry runs once, and output is not lost. The native source leaves the C
# library's buffer as it is, so each of its runs prints what a native one does.
printed='starting,printed 1,printed 2'
[[ $how != native ]] || printed='starting,printed 1,starting,printed 2'
for entry in act_all fopen; do
    lines 'print 1' 'print 2' | drive --output --env SHOW_START=1 --entry $entry "$scenes" @@ >output
    expect_equal "output with --entry $entry" "$printed" \
        "$(grep -v exit output | paste -sd,)"
done

expect_equal "a program with its own getenv, and its children" 'exit 0,exit 0' \
    "$(repeat 2 '! env | grep -e PTEDGE_AGENT -e PTEDGE_RUNTIME -e LD_PRELOAD' | drive --timeout 60000 bash @@ | endings)"

mkdir 'odd, name'
cp "$scenes" 'odd, name/my scenes'
expect_equal "a path with a space and a comma" 'exit 5' \
    "$(drive 'odd, name/my scenes' <<<'exit 5' | endings)"

[[ $how != untraced ]] || exit 0

for mode in fork snapshot; do
    repeat 3 'mapping 40 addresses 0' |
        setarch -R "$tools/drive_$how" --mode $mode --output "$scenes" 2>notices.txt | grep '^addresses'
done >addresses
expect_equal "runs with the same addresses" 6 "$(uniq -c addresses | awk '{ print $1 }')"

# traced_modules OPTION...
traced_modules() {
    drive --edges "$@" "$scenes" <<<'branches 50 plugins 2' | awk '$1 == "edge" { print $2 }' |
        sort -u | paste -sd' '
}

expect_equal "default modules" 'libeven64.so liblinked64.so libodd64.so scenes64' "$(traced_modules)"
expect_equal "--exclude" 'libodd64.so scenes64' \
    "$(traced_modules --exclude liblinked64 --exclude 'libev*')"
expect_equal "--module" 'libc.so.6 libodd64.so' \
    "$(traced_modules --module libc --module "$programs/libodd64.so")"

expect_equal "more threads than there are streams" 'exit 0' \
    "$(drive "$scenes" <<<'threads 1100' | endings)"

[[ $how == emulated ]] || exit 0

expect_equal "code that is in no file" 'exit 0' "$(drive "$scenes" <<<'unprotect 0 generate 0' | endings)"
expect_notice 'made its code writable'
expect_notice 'code in anonymous memory'
for bits in 64 32; do
    drive --entry act_all "$programs/scenes$bits" <<<'clock 0' >/dev/null
    expect_equal "notices of an ordinary run" '' "$(grep -v 'workers 1' notices.txt)"
done

# translations RUNS PROGRAM: how many blocks QEMU translates for that many forks.
translations() {
    repeat "$1" 'branches 50 threads 1 crash 0' | QEMU_LOG=in_asm drive --mode fork --output "$2" >results
    expect_equal "runs of a warmed server" 'signal 11' "$(uniq results | endings)"
    grep -c '^IN:' notices.txt
}

# The first worker and then the fork server translate a run's code; later forks have it.
for program in "$programs"/scenes{64,32}; do
    one=$(translations 1 "$program")
    two=$(translations 2 "$program")
    seven=$(translations 7 "$program")
    ((seven - two < two - one)) || fail "1, 2 and 7 forks translated $one, $two and $seven blocks"
done
