#!/usr/bin/env bash
# `ptedge record` keeps what a run covered, however the run ends.
# shellcheck source=../libdecode/perf/common.sh
source "$(dirname "$0")/../libdecode/perf/common.sh"
scenes=$1 library=$2

# expect_map_of_run INPUT ARGUMENT...: the file gives the map that a fuzzer gets.
expect_map_of_run() {
    echo -n "$1" >input
    "$PTEDGE" record -o 'a file' --source native "${@:2}" <input 2>recorded.txt
    "$PTEDGE" map 'a file' >map.txt 2>stderr.txt
    expect_equal "warnings for '$1'" "" "$(cat stderr.txt)"
    expect_equal "the map of '$1'" \
        "$("$PTEDGE" run --source native "${@:2}" <input | awk '$1 == "map" { print $2, $NF }')" \
        "$(cut -d' ' -f3- map.txt)"
}

expect_outcome() {
    grep -q "bytes of trace from the native source; the target $1" recorded.txt ||
        fail "not '$1': $(cat recorded.txt)"
}

expect_map_of_run "plugins 3 signals 2 threads 3 exit 7" --mode exec "$scenes"
expect_outcome "exited with status 7"
expect_map_of_run "children 2 plugins 2 crash 0" --mode fork "$scenes"
expect_outcome "crashed with signal 11"
expect_map_of_run "branches 30" --mode snapshot --entry act_all "$scenes"
expect_map_of_run "branches 30" --mode exec --module liblinked64 "$scenes"
expect_map_of_run "education" --library "$library"

# A library that is gone costs its own edges and no others.
cp "$(dirname "$scenes")/liblinked64.so" .
"$PTEDGE" record -o t.data --source native --env "LD_LIBRARY_PATH=$PWD" "$scenes" <<<"branches 200"
page=$("$PTEDGE" dump --sb t.data | awk '/MMAP2.*liblinked/ { print substr($3, 1, length($3) - 4) }')
"$PTEDGE" edges t.data | grep -vE "(^| )0*${page}[0-9a-f]{3} " >expected.txt
rm liblinked64.so
expect_exit 0 'liblinked64.so .* is missing' "$PTEDGE" edges t.data
expect_same "edges with a library missing" expected.txt stdout.txt

"$PTEDGE" record --source native --mode fork --timeout 1000 "$scenes" <<<"hang 1" 2>recorded.txt
expect_outcome "timed out"
[[ -s perf.data ]] || fail "no perf.data by default"

mkfifo started
"$PTEDGE" record -o stopped.data --source native -- bash -c 'echo >started; read -r <started' \
    2>recorded.txt &
read -r <started
kill -TERM $!
wait $!
expect_outcome "was interrupted"
[[ $("$PTEDGE" edges stopped.data) ]] || fail "an interrupted run has no edges"

# A failure leaves the earlier file, and nothing else.
mkdir out
echo earlier >out/kept
expect_exit 1 'missing' "$PTEDGE" record -o out/kept -- ./missing
expect_exit 1 'no code of the chosen modules ran' \
    "$PTEDGE" record -o out/kept --source native --module "$library" "$scenes" </dev/null
expect_equal "after failures" "kept earlier" "$(ls -A out) $(cat out/kept)"
expect_exit 1 'cannot write nowhere/file' "$PTEDGE" record -o nowhere/file "$scenes"
expect_exit 1 'no regular file' "$PTEDGE" record -o started "$scenes"
expect_exit 2 'standard output' "$PTEDGE" record -o - "$scenes"
expect_exit 2 'no target' "$PTEDGE" record -o file

# It makes no heap check, and offers none.
expect_exit 0 'does not check the heap' "$PTEDGE" record -o file --heap-check all "$scenes" </dev/null
[[ $("$PTEDGE" record --help) != *heap-check* ]] || fail "record --help lists --heap-check"
