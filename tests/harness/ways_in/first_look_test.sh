#!/usr/bin/env bash
# What `ptedge fuzz` says before a campaign, and that it says nothing of a good one.
# shellcheck source=common.sh
source "$(dirname "$0")/common.sh"
reader=$1 server=$2
# shellcheck disable=SC2016 # for that shell
launcher=(sh -c '"$0" file "$1"; true' "$reader" @@)

mkdir in bin
printf hello >in/seed
ln -s /bin/true bin/afl-fuzz

# says PATTERN FUZZ_ARGUMENT...: with no pattern, it only announces the target.
says() {
    PATH=$PWD/bin:$PATH "$ptedge" fuzz -i in -o out --source native "${@:2}" >stdout.txt 2>stderr.txt || true
    local said
    said=$(sed '/^ptedge: fuzzing\|Still waiting$/d' stderr.txt)
    [[ $1 || $said != *'is start-up'* ]] || said= # which a busy machine can make true
    grep -q '^ptedge: fuzzing' stderr.txt || fail "fuzz ${*:2} did not start: $said"
    [[ $said =~ ${1:-^$} ]] || fail "fuzz ${*:2} said '$said', not '$1'"
}

says '' -- "$reader" file @@
says '' -- "$reader" stdin
says '' --entry load -- "$reader" file @@
says '' -f fixed -- "$reader" file fixed
says '' --terminal -- "$reader" terminal
says '' --socket 47391 -- "$server" tcp 4 poll plain
says '' --follow-exec -- "${launcher[@]}"

says 'never read, and the target exited with status 2.*@@ is missing' -- "$reader" file
says 'reads standard input, so leave out @@' -- "$reader" stdin @@
says 'never read.*check its arguments' -- "$reader" fussy @@
says 'read before the entry, parse' --entry parse -- "$reader" file @@
says 'read before the entry, parse' --entry parse -- "$reader" stdin
says 'terminal, which --terminal serves' -- "$reader" terminal
says 'read by .*/reader, .*--follow-exec' -- "${launcher[@]}"

# These wait for seconds, so they do it together.
(cd "$(mktemp -d -p .)" && ln -s ../in ../bin . &&
    says 'socket udp:47391, which --socket udp:47391 serves' -- "$server" udp 4 block plain) &
looking=$!
"$ptedge" run --source native --entry parse -- "$reader" stuck 2>stuck.txt </dev/null &
stuck=$!

says 'start-up: --entry ([0-9a-fx]+|load) skips it, and runs the seed [0-9.]+ times' -- "$reader" slow @@
says '' --entry "${BASH_REMATCH[1]}" -- "$reader" slow @@

for _ in {1..600}; do [[ -s stuck.txt ]] || sleep 0.1; done
kill "$stuck"
grep -q 'not reached parse .* system call pause, .* at 0x' stuck.txt || fail "it said: $(cat stuck.txt)"
wait "$looking"
