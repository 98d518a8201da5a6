#!/usr/bin/env bash
# usage: doctor_test.sh FUTURE_PLUGIN
# ptedge doctor names each thing that is missing or wrong, with its remedy.
here=$(realpath "$(dirname "$0")")
# shellcheck source=../lib.sh
source "$here/../lib.sh"
# shellcheck source=doctor_report.sh
source "$here/doctor_report.sh"

expect_report 0 "$PTEDGE" doctor --source native --qemu ./missing
expect_line 'Ready to fuzz with the native source'
expect_report 0 "$PTEDGE" doctor --source native --self-test
expect_equal "parts that passed" 4 "$(grep -cE '^ok .* [1-9][0-9]+ branches' report.txt)"

has_qemu "the emulated source" || exit 0
doctor=("$PTEDGE" doctor --source emulated)

expect_report 0 env AFL_NO_UI=1 AFL_SKIP_CPUFREQ=1 AFL_TMPDIR=/v1.2 "${doctor[@]}"
expect_line 'ok +QEMU +/.*qemu-x86_64, version [0-9]+\.[0-9]'
expect_line 'ok +AFL\+\+ +/.*afl-fuzz, version [4-9]\.[0-9]'
expect_line 'ok +32-bit'
expect_line 'Ready to fuzz with the emulated source'

expect_report 0 "${doctor[@]}" --self-test
expect_equal "parts that passed" 4 "$(grep -cE '^ok .* [1-9][0-9]+ branches' report.txt)"

expect_report 1 env PATH="$scratch" "${doctor[@]}"
expect_line "PROBLEM +QEMU .*'sudo apt install qemu-user'"
expect_line "PROBLEM +AFL.*'sudo apt install afl\+\+'"

# refuses QEMU PATTERN
refuses() {
    expect_report 1 "${doctor[@]}" --qemu "$1"
    expect_line "PROBLEM +QEMU .*$2.*--enable-plugins"
}

refuses "$PTEDGE_BUILD/tests/harness/programs/scenes_static" 'linked statically'
refuses /bin/true 'undefined symbol: qemu_plugin'
refuses qemu-aarch64 'emulates aarch64'

# To the real QEMU, an old interface and a new plugin.
cp -r "$PTEDGE_BUILD/lib/ptedge" helpers
cp "$1" helpers/plugin.so
PTEDGE_HELPERS=$scratch/helpers refuses qemu-x86_64 'plugin requires API version'

expect_report 1 "${doctor[@]}" --self-test --qemu /bin/true
expect_line 'PROBLEM +QEMU'
expect_exit 2 'source takes auto, hardware.* or emulated' "$PTEDGE" doctor --source both
