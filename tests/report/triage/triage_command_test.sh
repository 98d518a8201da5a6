#!/usr/bin/env bash
# `ptedge triage` as a user types it, and the same account in `ptedge run`.
# shellcheck source=common.sh
source "$(dirname "$0")/common.sh"

build_bugs bugs -O1
ids() { jq -c '[.buckets[].id]' bugs.json; }

# A campaign's queue is left out, and the worst bug comes first.
inputs out/default/queue seed
inputs out/default/crashes "$(printf 'x%.0s' {1..200})Jyy" zzJ 'aaWAAAAAAbb' xxAxx fine
echo notes >out/default/crashes/README.txt
triage out --minimize -- ./bugs @@
expect_equal list $'3 bugs in 5 inputs\nhigh control 1\nlow null 2\nlow abort 1' \
    "$(awk 'NR == 1; NR > 3 && NR < 7 { sub(/ of the instruction pointer| write/, ""); print $2, $3, $4 }' bugs.txt)"
expect_equal format '["ptedge-triage",1,["out/default/crashes/fine"]]' \
    "$(jq -c '[.format, .version, .ended_normally]' bugs.json)"
expect_equal minimal 'WAAA J A' "$(jq -r '.buckets[].minimal' bugs.json | xargs awk 1 | tr b A | xargs)"

# Ids depend on no path, order or number of jobs, and a minimal input stays in its bucket.
first=$(ids)
mkdir moved && cp bugs moved/other
triage -j 1 -i out/minimal/* -- moved/other
expect_equal ids "$first" "$(ids)"

"$PTEDGE" run -- ./bugs out/default/crashes/xxAxx >run.txt 2>/dev/null
grep -q "^bug      $(jq -r '.buckets[2].id' bugs.json), abort" run.txt || fail "another id: $(cat run.txt)"
grep -q '^message  .*table is full' run.txt || fail "no message: $(cat run.txt)"
printf K | "$PTEDGE" run -- ./bugs >run.txt
grep -A2 '^call stack' run.txt | grep -q after_long_run || fail "no stack from a pipe: $(cat run.txt)"
grep -q 'stopped at' run.txt || fail "no last branches: $(cat run.txt)"

# repeats FUNCTION ARGUMENT...: the one bug's command has gdb stop there.
repeats() {
    triage "${@:2}"
    echo backtrace | bash -c "$(jq -r '.buckets[0].gdb' bugs.json)" >gdb.txt 2>&1 || true
    grep -qE "#[0-9]+ .* $1 " gdb.txt || fail "$(jq -r '.buckets[0].gdb' bugs.json): $(cat gdb.txt)"
}

awkward=$'it\'s a "$(touch made)" `touch made`;\n\033 \\'
mkdir one && printf J >"one/$awkward"
if gdb -batch -ex run --args true 2>&1 | grep -q 'exited normally'; then
    repeats after_longjmp -i one --env "A=$awkward" -- ./bugs "$awkward" @@
    repeats after_longjmp -i one -- ./bugs 'a; touch made' -
    repeats after_longjmp -i one -f 'the file' -- ./bugs 'the file'
    build_bugs libbugs.so -O1 -shared -fPIC
    repeats after_longjmp -i one --library ./libbugs.so --function act
    expect_equal 'a library alone' true "$(jq '.buckets[0].repeats_alone' bugs.json)"
    inputs silent U
    repeats use_freed -i silent -- ./bugs @@
    [[ ! -e made ]] || fail "a name ran as a command"
else
    skip_part "the gdb command" "gdb cannot run a program here"
fi
triage -i one -- ./bugs @@
! grep -q $'\033' bugs.txt || fail "a name reached the terminal as it was"

inputs quiet/default/queue seed && mkdir quiet/default/crashes
triage quiet -- ./bugs @@
expect_equal 'no crashes' '0 bugs in 0 inputs' "$(cat bugs.txt)"
expect_exit 2 'give the output folder' "$PTEDGE" triage
expect_exit 2 'type the target' "$PTEDGE" triage out
expect_exit 1 'cannot read missing' "$PTEDGE" triage missing
expect_exit 1 'cannot write' "$PTEDGE" triage out --json missing/bugs.json -- ./bugs @@
expect_exit 1 'missing' "$PTEDGE" triage out -- ./missing @@
