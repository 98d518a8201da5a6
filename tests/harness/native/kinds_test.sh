#!/usr/bin/env bash
# usage: kinds_test.sh KIND
# A program of that kind prints the same and ends the same as it does untranslated, in every mode.
# shellcheck source=common.sh
source "$(dirname "$0")/common.sh"
modes='exec fork snapshot'

need() {
    command -v "$1" >/dev/null || skip "$1 is not installed"
}

# perform_acts PROGRAM
perform_acts() {
    acts_in contexts signals processes files memory >inputs
    same_as_untranslated "$modes" '' "$1" @@
    acts_in files >inputs
    same_as_untranslated "$modes" '' "$1"
}

# perform_built_acts COMPILER [OPTION...]
perform_built_acts() {
    need "$1"
    build_acts acts "$@"
    perform_acts "$PWD/acts"
}

# with_asan COMPILER
with_asan() {
    need "$1"
    export ASAN_OPTIONS=abort_on_error=1:detect_leaks=1:symbolize=0
    "$1" -fsanitize=address "$here/programs/overflow.c" -o overflow
    set_inputs fine overflow leak
    same_as_untranslated "$modes" '' ./overflow
    expect_equal "what ASan finds" 'fine exit 0,overflow signal 6,leak signal 6' "$(grep ' ' once | paste -sd,)"

    build_acts acts "$1" -fsanitize=address
    set_inputs threads read-context masks restart-call vfork spawn free-large
    same_as_untranslated snapshot '' "$PWD/acts" @@
}

case $1 in
glibc)
    perform_acts "$built/acts"
    acts_in defences >inputs
    same_as_untranslated "$modes" '' "$built/acts" @@
    for notice in seccomp 'asks to be debugged' "over the runtime's tables"; do expect_notice "$notice"; done
    ;;
static) perform_built_acts cc -static -s ;;
static-pie) perform_built_acts cc -static-pie ;;
musl) perform_built_acts musl-gcc ;;
musl-static) perform_built_acts musl-gcc -static ;;
asan-gcc) with_asan gcc ;;
asan-clang) with_asan clang ;;
c++)
    set_inputs '1 2 x 1' '4 throw' ''
    same_as_untranslated "$modes" '' "$built/streams"
    ;;
rust)
    has_rust || skip "rustc is not installed"
    rustc -O "$here/programs/panics.rs"
    set_inputs a four overflow
    same_as_untranslated "$modes" '' ./panics
    ;;
go)
    need go
    CGO_ENABLED=0 go build -buildvcs=false -ldflags=-s "$here/programs/goroutines.go"
    set_inputs '' four
    same_as_untranslated "$modes" '' ./goroutines
    same_as_untranslated snapshot '--translation-cache 1M' ./goroutines
    # Threads are running by then.
    same_as_untranslated 'auto fork snapshot' '--entry main.main' ./goroutines
    ;;
avx512)
    grep -qw avx512f /proc/cpuinfo || skip "this CPU has no AVX-512"
    set_inputs ''
    same_as_untranslated "$modes" '' "$built/avx512"
    ;;
amx)
    grep -qw amx_tile /proc/cpuinfo || skip "this CPU has no AMX"
    set_inputs tile tile-signal tile ask
    same_as_untranslated "$modes" '' "$built/extended_state" tiles
    same_as_untranslated "$modes" '' "$built/extended_state"
    expect_notice arch_prctl
    ;;
protection-keys)
    grep -qw ospke /proc/cpuinfo || skip "this machine has no protection keys"
    set_inputs deny rights rights-signal rights replace free
    same_as_untranslated "$modes" '' "$built/extended_state" key
    expect_notice pkey_mprotect
    set_inputs unlock unlock touch rights
    same_as_untranslated "$modes" '' "$built/extended_state" memory
    ;;
origin)
    mkdir -p 'an application/lib'
    cp "$programs"/lib{linked,odd}64.so 'an application/lib'
    # shellcheck disable=SC2016 # for the loader
    cc -I"$here/../../.." "$here/programs/origin.c" -L"$programs" -llinked64 \
        -Wl,-rpath,'$ORIGIN/lib' -o 'an application/origin'
    ln -s 'an application/origin' link
    set_inputs ''
    same_as_untranslated "$modes" '' ./link
    grep -q ' 1$' once || fail "dlopen did not find its library: $(cat once)"
    ;;
*) fail "no kind is named '$1'" ;;
esac
