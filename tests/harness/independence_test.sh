#!/usr/bin/env bash
# usage: independence_test.sh SOURCE
# A result depends on the input alone.
# shellcheck source=common.sh
source "$(dirname "$0")/common.sh"
use_source "$1"
scenes=$programs/scenes64

# each_exits_cleanly COUNT INPUT OPTION... TARGET...
each_exits_cleanly() {
    expect_equal "$2" "$(seq "$1" | sed 's/.*/exit 0/' | paste -sd,)" \
        "$(seq "$1" | sed "s/.*/$2/" | drive "${@:3}" | endings)"
}

for input in 'gs-base 4096' 'free-large 0' 'free-large 1' 'side-file 0'; do
    each_exits_cleanly 3 "$input" "$scenes" @@
    expect_notice 'mode snapshot, workers 1,'
done
each_exits_cleanly 3 'check-cpu 300 limit-cpu 1 burn 380' "$scenes"
if ((EUID == 0)); then
    each_exits_cleanly 2 'group 4321' "$scenes"
else
    skip_part "supplementary groups" "only root may set them"
fi
(ulimit -St 1 && each_exits_cleanly 3 'burn 380' "$scenes")

# A library registers an exit handler before the agent has started; another replaces main.
cc -shared -fPIC -o early.so -x c - <<'END'
#include <stdlib.h>
static void last(int status, void *unused) { if (status == 3) abort(); }
__attribute__((constructor)) static void start(void) { on_exit(last, 0); }
END
cc -o linked -x c - -x none -Wl,--no-as-needed "$PWD/early.so" <<<"int getchar(void); int main(void) { return getchar() - '0'; }"
expect_equal "an early exit handler" 'exit 2,signal 6' "$(printf '2\n3\n' | drive ./linked | endings)"

cc -shared -fPIC -D_GNU_SOURCE -o main.so -x c - <<'END'
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
static int own(void) { return getchar() - '0' + 10; }
int __libc_start_main(void *main, int argc, char **argv, void *a, void *b, void *c, void *d)
{
    if (getenv("DIRECTLY"))
        exit(own());
    return ((int (*)(void *, int, char **, void *, void *, void *, void *))dlsym(
        RTLD_NEXT, "__libc_start_main"))(own, argc, argv, a, b, c, d);
}
END
for variable in IN_TURN DIRECTLY; do
    expect_equal "a replaced main" 'exit 11,exit 12' \
        "$(printf '1\n2\n' | drive --env LD_PRELOAD="$PWD/main.so" --env $variable=1 ./linked | endings)"
done

# The time for which ptedge is stopped is not the run's. No source has a part in that.
if [[ $how == untraced ]]; then
    start_session --timeout 3000 "$scenes"
    send 'hang 1'
    wait_until "the target hangs" test -e hanging
    kill -STOP "$session"
    sleep 3.1
    kill -CONT "$session"
    sleep 0.1
    kill -TERM "$(descendants "$session" | tail -n 1)"
    expect_equal "a run across a stop" 'signal 15' "$(receive | endings)"
    end_session
    exit 0
fi

# A library is written to while the target has it loaded.
start_session ./linked
expect_equal "before the change" 'exit 1' "$(ask 1 | endings)"
echo >>early.so
send 3
end_session && fail "a changed library went unnoticed"
expect_notice "early.so' has changed"

# A parent and its child load different libraries at one address, and either may run first.
cc -o two -x c - <<'END'
#include <dlfcn.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>
typedef unsigned function(unsigned (*)(unsigned), unsigned);
static unsigned same(unsigned value) { return value; }
static function *load(const char *path) { return dlsym(dlopen(path, RTLD_NOW), "plugin_apply"); }
int main(int argc, char **argv)
{
    int late = getchar() == 'l', turn[2];
    char byte;
    if (pipe(turn) == 0 && fork() == 0)
        _exit(read(turn[0], &byte, 1) && load(argv[1])(same, 100) && 0);
    function *apply = load(argv[2]);
    if (!late)
        apply(same, 100);
    if (write(turn[1], "", 1) == 1 && wait(0) > 0 && late)
        apply(same, 100);
    return 0;
}
END
printf '%s\n' early late early | drive --exclude two ./two "$programs"/lib{even,odd}64.so >results
expect_equal "two libraries at one address" 'exit 0' "$(cut -d' ' -f2- results | uniq | endings)"
