#!/usr/bin/env bash
# Every command sees the same crashes, and gives the target, and it alone, what is meant for it.
# shellcheck source=common.sh
source "$(dirname "$0")/common.sh"
scenes=$PTEDGE_BUILD/tests/harness/programs/scenes64

# says PATTERN COMMAND...
says() {
    "${@:2}" >log.txt 2>&1 || true
    grep -aqE -- "$1" log.txt || fail "${*:2} did not say '$1': $(tail -n 20 log.txt)"
}

# crashes INPUT DESCRIPTION OPTION... -- TARGET...: the target takes a file, and exits for "ok".
crashes() {
    rm -rf in
    mkdir in
    echo ok >in/1
    echo "$1" >in/2
    says "outcome +crashed with $2" "$PTEDGE" run "${@:3}" "$PWD/in/2"
    rm -f in/*.out
    says ' 1 crashed' "$PTEDGE" cover -j 1 -i in "${@:3}" @@
    says 'killed by signal' afl-showmap -t 20000 -i in -o maps -- "$PTEDGE" run "${@:3}" @@
}

crashes 'child-crash 0' 'signal 11 .* in a child' -- "$scenes"
crashes 'handler-exit 1' 'signal 8 .*handler exited' -- "$scenes"
crashes 'side-file 0 crash 3' 'signal 6' -- "$scenes"
touch named.mine
quietly "$PTEDGE" fuzz -E 1 -t 5000 -f named -i in -o by-name -- "$scenes" named
grep -aq 'results in a crash' log.txt || fail "a file beside a named input hid a crash"
expect_equal "files beside a named input" named.mine "$(echo named.*)"
crashes 'exit 9' 'exit status 9' --crash-exit 9 -- "$scenes"
AFL_CRASH_EXITCODE=9 says 'crashed with exit status 9' "$PTEDGE" run -- "$scenes" in/2
says 'crashed with signal 11 .* in a child' "$PTEDGE" record -o perf.data -- "$scenes" <<<'child-crash 0'
says 'killed by signal 11' afl-showmap -t 5000 -o map -- "$PTEDGE" run -- "$scenes" <<<'child-crash 0'
if [[ -x $PTEDGE_BUILD/bin/ptedge-libfuzzer ]]; then
    expect_exit 77 'target crashed: exit status 9' "$PTEDGE_BUILD/bin/ptedge-libfuzzer" in/2 -- --crash-exit 9 "$scenes"
fi

# A CPU faults at a call to an address that is not canonical.
says 'stopped at scenes64' "$PTEDGE" run -- "$scenes" <<<'wild-call 0'
stop=$(sed -n 's/.*stopped at scenes64+//p' log.txt)
objdump -d --start-address="$stop" --stop-address=$((stop + 8)) "$scenes" >listing.txt
[[ $(grep -m1 $'\t' listing.txt) == *'call   *'* ]] || fail "not stopped at the call: $(cat log.txt)"

cat >heap.c <<'END'
#include <stdio.h>
#include <stdlib.h>
int main(int argc, char **argv)
{
    char *volatile bytes = malloc(16);
    int first = fgetc(fopen(argv[1], "r"));
    if (first == 'O')
        bytes[16] = 1;
    return first == 'S' ? 1 << (first - 'S' + 40) & 0 : 0;
}
END
cc -w -fsanitize=undefined -o undefined heap.c
crashes S 'signal 6' -- ./undefined
cc -w -fsanitize=address -o address heap.c
! has_qemu "ASan under QEMU" ||
    expect_exit 1 'shadow memory QEMU cannot hold' "$PTEDGE" run --source emulated -- ./address in/1
crashes O 'signal 6' -- ./address

if has_rust; then
    rustc -o rust - <<<'fn main() { assert!(std::fs::read(std::env::args().nth(1).unwrap()).unwrap()[0] != 80); }'
    crashes P 'exit status 101.*Rust' -- ./rust
else
    skip_part "a Rust panic" "rustc is not installed"
fi
if command -v go >/dev/null; then
    echo 'package main; import "os"; func main() { if b, _ := os.ReadFile(os.Args[1]); b[0] == 80 { panic(b) } }' >panic.go
    GOCACHE=$PWD/cache go build -o go panic.go
    echo P >panics
    says 'crashed with signal 6' "$PTEDGE" run -- ./go panics
else
    skip_part "a Go panic" "go is not installed"
fi

# This library notes each program that it is loaded into, with a variable's value there.
cc -shared -fPIC -D_GNU_SOURCE -o witness.so -x c - <<END
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
void *__libc_malloc(size_t);
void *malloc(size_t size) { return size % 2 ? __libc_malloc(size + 1) : __libc_malloc(size); }
__attribute__((constructor)) static void note(void)
{
    FILE *file = fopen("$PWD/seen", "a");
    fprintf(file, "%s %s %s\n", program_invocation_short_name, getenv("WORDS"), getenv("HIDDEN"));
    fclose(file);
}
END

# reaches_target_alone COMMAND...
reaches_target_alone() {
    rm -rf seen out
    HIDDEN=1 QEMU_UNSET_ENV=HIDDEN quietly "$@"
    expect_equal "who saw the variables of $*" 'outcomes a b (null)' "$(sort -u seen)"
}

inputs seeds ok
afl=(env AFL_PRELOAD="$PWD/witness.so" AFL_TARGET_ENV="WORDS='a b'")
reaches_target_alone "${afl[@]}" "$PTEDGE" cover -i seeds -- "$outcomes"
! grep -q witness log.txt || fail "a preloaded allocator was traced"
reaches_target_alone "${afl[@]}" "$PTEDGE" fuzz -E 1 -t 5000 -i seeds -o out -- "$outcomes"
# The options are for a ptedge that is itself built with a sanitizer.
reaches_target_alone "${afl[@]}" ASAN_OPTIONS=abort_on_error=1:symbolize=0:verify_asan_link_order=0 \
    afl-fuzz -E 1 -t 5000 -i seeds -o out -- "$PTEDGE" run -- "$outcomes"
reaches_target_alone env QEMU_SET_ENV="LD_PRELOAD=$PWD/witness.so,WORDS=a b" "$PTEDGE" run -- "$outcomes" seeds/ok

# A crash survives a first call that takes longer than any later one, and one that cannot be
# confirmed is kept.
inputs slow W. A.
mv slow/{W.,1}
says 'killed by signal 6' afl-showmap -t 20000 -i slow -o maps -- \
    "$PTEDGE" run --env SLOW_START=1 --library "$outcomes_library" --function act
inputs stateful R. F.
cp stateful/{F.,last} # versions of AFL++ take the seeds in opposite orders
quietly "$PTEDGE" fuzz -E 1 -t 5000 -i stateful -o state --library "$outcomes_library" --function act
kept=(state/default/unconfirmed/*)
expect_equal "the input that is kept" F. "$(<"${kept[0]}")"
grep -q 'fresh one, it exited with status 0' "${kept[1]}" || fail "no reason in ${kept[*]}"
"$PTEDGE" cover -j 1 -i stateful/R. -i stateful/F. --library "$outcomes_library" --function act >log.txt 2>&1
! grep -q 'did not repeat' log.txt || fail "cover depends on the order of a library's inputs: $(cat log.txt)"

# What a killed campaign left goes at the next start; no pid has seven nines.
mkdir -p memory/ptedge-9999999-0000/0000
AFL_TMPDIR=$PWD/memory quietly "$PTEDGE" fuzz -E 1 -t 5000 -i seeds -o later -- "$outcomes" @@
expect_equal "folders left" '' "$(ls memory)"
mkdir -m 555 read-only
if ((EUID == 0)); then
    skip_part "a page in a read-only folder" "root may write there"
else
    expect_exit 1 'Permission denied' "$PTEDGE" cover -i seeds --html read-only/page -- "$outcomes"
fi
(ulimit -f 1000 && expect_exit 1 "the size of files" "$PTEDGE" run -- "$outcomes" seeds/ok)
