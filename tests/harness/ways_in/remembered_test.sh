#!/usr/bin/env bash
# The output folder remembers its command, and a campaign ends by naming the next one.
# shellcheck source=common.sh
source "$(dirname "$0")/common.sh"
odd=$'it\'s $(touch run) a\nb\\n\xff'

mkdir -p work/in elsewhere bin
cp "$1" work/reader
cp "$2" work/buried
printf '#!/bin/sh\nprintf "%%s " "$@" >%s/words\n' "$PWD" >bin/afl-fuzz
chmod +x bin/afl-fuzz
cd work
printf hello >in/seed
touch wanted dictionary

READER_WANTS=wanted MY_TOKEN=private AFL_BENCH_UNTIL_CRASH=1 "$ptedge" fuzz -i in -o ../out -s 1 -E 100000 \
    -t 9000 --map-size 128K --exclude libm --env A=1 --source native -- ./reader fussy @@ "$odd" >log.txt 2>&1 ||
    fail "fuzz: $(tail log.txt)"
[[ $(tail -4 log.txt) == *'found 1 crash and 0 hangs'*'ptedge triage ../out'* ]] ||
    fail "the last lines: $(tail -5 log.txt)"
! grep MY_TOKEN ../out/ptedge_command || fail "a secret is stored"
expect_equal "the file's mode" 600 "$(stat -c %a ../out/ptedge_command)"

cd ../elsewhere
mv ../out 'the out'
for corpus in 'the out' 'the out/default/crashes'; do
    expect_exit 0 'remembers, in .*/work: .* -- ./reader fussy @@' "$ptedge" cover -i "$corpus" --json report.json
    grep -q ' 1 crashed' stdout.txt || fail "cover: $(cat stdout.txt)"
    rm report.json
done
expect_exit 0 'READER_WANTS=none' "$ptedge" cover -i 'the out' --env READER_WANTS=none
grep -q ' 0 crashed' stdout.txt || fail "--env did not override: $(cat stdout.txt)"
expect_exit 0 'resuming the campaign' "$ptedge" fuzz -o 'the out' -E 1
[[ ! -e run && ! -e ../work/run ]] || fail "a word went through a shell"

# passes PATTERN FUZZ_ARGUMENT...: on to afl-fuzz.
passes() {
    sed -i "s|^variable PATH=|&$scratch/bin:|" 'the out/ptedge_command'
    expect_exit 0 remembers "$ptedge" fuzz -o 'the out' "${@:2}"
    # shellcheck disable=SC2053 # a pattern
    [[ $(<../words) == $1 ]] || fail "afl-fuzz got: $(<../words)"
}
passes "*-s 1 *-t 9000 -- *=131072 *--exclude=libm --env=A=1 -- ./reader fussy @@ *"
[[ $(<../words) == *" $odd " ]] || fail "an argument has changed: $(<../words)"
passes '*-t 7000 -x /*/elsewhere/words -I * -- *=65536 *native --exclude=libz --env=A=1 --env=B=2 -- *' \
    -t 7000 -x words --map-size 64K --exclude libz --env B=2 -I 'touch run'
passes '*-T reader -t 7000 -x /*/elsewhere/words -- *=65536 *'

refuses() {
    expect_exit 1 "$1" "$ptedge" fuzz -o 'the out'
    expect_exit 1 "$1" "$ptedge" cover -i 'the out'
}
for path in 'the out' 'the out/ptedge_command'; do
    chmod g+w "$path"
    refuses 'other users can write'
    chmod g-w "$path"
    if chown 12345 "$path" 2>/dev/null; then
        refuses 'another user owns'
        chown "$(id -u)" "$path"
    else
        skip_part "a folder of another user" "this user may not give files away"
    fi
done
sed -i '$d' 'the out/ptedge_command'
refuses 'cut short'
sed -i '1s/1$/2/' 'the out/ptedge_command'
refuses 'later ptedge'

# As the first release left it.
rm 'the out/ptedge_command'
rm -rf 'the out'/default/{crashes,hangs}.* # named by the second, which may not be over
expect_exit 2 'remembers none' "$ptedge" fuzz -o 'the out'
expect_exit 0 'resuming the campaign' "$ptedge" fuzz -o 'the out' -E 1 -- ../work/reader file @@

cd ../work
printf mine >fixed
AFL_BENCH_UNTIL_CRASH=1 expect_exit 0 fuzzing \
    "$ptedge" fuzz -i in -o by_path -s 1 -E 100000 -t 9000 -f fixed -- ./reader file fixed
grep -q 'found 1 crash' stdout.txt || fail "with -f: $(tail -5 stdout.txt)"
expect_equal "the file of -f afterwards" mine "$(cat fixed)"

# The program reaches its parser only with a seed, which the folder keeps.
printf HEADsample >in/seed
expect_exit 0 fuzzing "$ptedge" fuzz -i in -o deep -E 300 -t 9000 --source native --function hidden -- ./buried @@
rm -r in
printf BUG >deep/default/queue/id:999
expect_exit 0 remembers "$ptedge" cover -i deep/default/queue/id:999
grep -q ' 1 crashed' stdout.txt || fail "cover: $(cat stdout.txt)"
