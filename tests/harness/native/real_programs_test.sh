#!/usr/bin/env bash
# Large programs print the same as they do untranslated.
# shellcheck source=common.sh disable=SC2016 # each has variables of its own
source "$(dirname "$0")/common.sh"
PATH=/usr/bin:$PATH # a version manager's stand-in is a script

# same PROGRAM ARGUMENT...
same() {
    has "$1" "$1" || return 0
    untranslated "$@" <<<'' >expected
    [[ $(wc -l <expected) -gt 1 && $(tail -1 expected) == ' exit 0' ]] || fail "$1 by itself: $(cat expected)"
    drive --output "$@" <<<'' | without_edges >actual
    expect_same "$1" expected actual
}

same python3 -I -c 'import ctypes, json, re, signal, threading
signal.signal(signal.SIGUSR1, lambda *_: print("signal")); signal.raise_signal(signal.SIGUSR1)
thread = threading.Thread(target=lambda: print(json.dumps(re.findall(r"\w+", "a bc"))))
thread.start(); thread.join()
print(ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_int)(lambda n: 3 ** 200 % n)(1001))'

same perl -e '$| = 1; $SIG{ALRM} = sub { die "late\n" }; eval { kill ALRM => $$; 1 while 1 }; print $@;
    fork or exit 3; wait; print $? >> 8, join(",", sort map { s/(\d)/$1 * 2/er } 8 .. 12), "\n"'

# Hot enough for the optimising compiler, and then called with what it did not expect.
same node -e 'const mix = (a, b) => a * 31 + b; let sum = 0;
    for (let i = 0; i < 300000; i++) sum = mix(sum, i) % 65521;
    console.log(sum, mix(2, "x"), /(b+)c/.exec("abbc".repeat(9))[1]);'

echo 'int sum(int *v, int n) { int s = 0; while (n--) s += v[n]; return s; }' >sum.c
same clang -O2 -S -o - sum.c

same gdb -nx -batch -ex 'print 6 * 7' -ex 'disassemble act_all' -ex 'print missing' -ex 'print sizeof(long)' \
    "$programs/scenes64"
