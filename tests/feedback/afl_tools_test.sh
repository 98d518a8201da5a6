#!/usr/bin/env bash
# `ptedge run` alone, and under afl-showmap, afl-cmin, afl-tmin and afl-analyze.
# shellcheck source=common.sh
source "$(dirname "$0")/common.sh"

inputs in ok 'L\x05' 'L\x06' 'L\x14' S. A. H.
run=("$PTEDGE" run)

# Alone.
"${run[@]}" "$outcomes" <<<X. >summary.txt
grep -q 'exited with status 7' summary.txt || fail "no exit status in: $(cat summary.txt)"
"${run[@]}" --timeout 200 -- "$outcomes" in/H. | grep 'timed out' >/dev/null || fail "no timeout"
"${run[@]}" -- "$outcomes" in/S. >summary.txt
grep -q 'signal 11' summary.txt || fail "no crash in: $(cat summary.txt)"
# The last branch is a conditional one, and what stopped is the store through the null pointer.
instruction() { objdump -d --start-address="$1" --stop-address=$(($1 + 8)) "$outcomes" | grep -m1 $'\t'; }
[[ $(tail -n 2 summary.txt) =~ branch\ outcomes\+(0x[0-9a-f]+).*stopped\ at\ outcomes\+(0x[0-9a-f]+) &&
    $(instruction "${BASH_REMATCH[1]}") == *$'\t'j* && $(instruction "${BASH_REMATCH[2]}") == *"movl   \$0x0,(%"* ]] ||
    fail "wrong last branches: $(cat summary.txt)"
"${run[@]}" --library "$outcomes_library" --function act <in/A. | grep 'signal 6' >/dev/null ||
    fail "no crash in the library"
expect_exit 2 'multiple of 64' "${run[@]}" --map-size 1000 -- "$outcomes"
expect_exit 2 'no target' "${run[@]}"

# One input's map is the same by file or standard input, in any mode, with a fork server or none.
quietly afl-showmap -r -t 1000 -i in -o maps -- "${run[@]}" -- "$outcomes" @@
quietly afl-showmap -r -t 1000 -i in -o forked -- "${run[@]}" --mode fork "$outcomes" @@
diff -r maps forked || fail "fork mode gives other maps"
quietly afl-showmap -r -o single -- "${run[@]}" --cache-size 0 -- "$outcomes" in/Lx14
cmp single maps/Lx14 || fail "a single run gives another map"
quietly afl-showmap -r -t 1000 -i in -o piped -- "${run[@]}" -- "$outcomes"
grep -q ':20$' maps/Lx14 || fail "no edge was taken 20 times"
grep -q ':20$' piped/Lx14 || fail "no edge was taken 20 times by standard input"

# Each outcome, crashes and the hang included, has a map of its own, with edges in it.
expect_equal "distinct maps" 7 "$(md5sum maps/* | cut -c-32 | sort -u | wc -l)"
for map in maps/*; do
    expect_equal "first byte of $map" 000004:1 "$(head -n 1 "$map")"
    (($(wc -l <"$map") > 3)) || fail "$map has next to no edges"
done
status=0
afl-showmap -q -r -o single -- "${run[@]}" -- "$outcomes" in/S. >/dev/null || status=$?
expect_equal "afl-showmap's status for a crash" 2 $status
cmp single maps/S. || fail "a single crash gives another map"
afl-showmap -r -t 2000 -o single -- "${run[@]}" -- "$outcomes" in/H. >log.txt || true
grep -aq 'timed off' log.txt || fail "afl-showmap saw no hang: $(cat log.txt)"
cmp single maps/H. || fail "a single hang gives another map"

# Warming a worker and confirming a crash run an input twice. Neither may show.
inputs twice 1. 2. A. ok
for habit in delete empty; do
    quietly afl-showmap -r -t 5000 -i twice -o $habit-forked -- "${run[@]}" --mode fork "$outcomes" @@ $habit
    quietly afl-showmap -r -t 5000 -i twice -o $habit -- "${run[@]}" "$outcomes" @@ $habit
    diff -r $habit $habit-forked || fail "a target that does '$habit' to its input has other maps"
done
quietly afl-tmin -f named -i twice/A. -o short -- "${run[@]}" "$outcomes" named delete
expect_equal "afl-tmin's result for a target that deletes its input" A0 "$(<short)"
rm twice/{2.,ok}
afl-showmap -r -t 500 -i twice -o slow -- "${run[@]}" "$outcomes" @@ slow >log.txt 2>&1 || true
grep -aq 'killed by signal 6' log.txt || fail "a slow crash was not seen as one: $(cat log.txt)"

quietly afl-showmap -r -o large -- "${run[@]}" --map-size 1M -- "$outcomes" in/Lx14
(($(tail -n 1 large | sed 's/^0*//; s/:.*//') > 65536)) || fail "a large map is not used"

# 5 and 6 loops are one class of counts, and 20 another.
rm in/[SAH].
quietly afl-cmin -i in -o minimal -- "${run[@]}" -- "$outcomes" @@
[[ -e minimal/Lx14 && (-e minimal/Lx05 || -e minimal/Lx06) && ! (-e minimal/Lx05 && -e minimal/Lx06) ]] ||
    fail "afl-cmin kept $(ls minimal)"

echo 'A crash, with bytes to spare' >long
quietly afl-tmin -i long -o short -- "${run[@]}" -- "$outcomes" @@
expect_equal "afl-tmin's result" A0 "$(<short)"
quietly afl-tmin -i long -o shorter -- "${run[@]}" --library "$outcomes_library" --function act
expect_equal "afl-tmin's result for a library" A0 "$(<shorter)"

printf 'L\5......' >loop
quietly afl-analyze -i loop -- "${run[@]}" --library "$outcomes_library" --function act
grep -aq 'Interesting bits: 12.50%' log.txt || fail "afl-analyze said: $(tail log.txt)"

# The tools hide the proxy's output, but not its errors.
expect_exit 1 'no-such-program' afl-fuzz -i in -o out -- "${run[@]}" -- ./no-such-program
grep -q no-such-program out/default/ptedge.log || fail "the error is not in the log"
expect_exit 1 'no-such-module' afl-tmin -i long -o short -- "${run[@]}" --module no-such-module "$outcomes"
expect_exit 1 'unrecognized option' afl-showmap -i in -o maps -- "${run[@]}" --no-such-option "$outcomes"
expect_exit 0 'reached no branch' afl-showmap -o single -- "${run[@]}" --exclude outcomes "$outcomes" in/ok
