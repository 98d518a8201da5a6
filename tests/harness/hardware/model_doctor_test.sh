#!/usr/bin/env bash
# What a user with Intel PT sees first: the self-test passes, and fails on a trace that is wrong.
here=$(realpath "$(dirname "$0")")
# shellcheck source=common.sh
source "$here/common.sh"
# shellcheck source=../../cli/doctor_report.sh
source "$here/../../cli/doctor_report.sh"
skip_if_sanitized "it spends its time single-stepping, and other tests run the same code of ours"
doctor=("$tools/ptedge_on_model" doctor)
start_at_main "$PTEDGE_BUILD/lib/ptedge/sample64"

MODEL_FILTERS=2 expect_report 0 "${doctor[@]}" --self-test
expect_line "note +Intel PT +2 address filters, and a ring of 128 KiB.*perf_event_mlock_kb"
expect_line 'The hardware source gives the same edges'

MODEL_LOSS=bits MODEL_LOSS_AT=1 expect_report 1 "${doctor[@]}" --self-test
expect_equal "parts that failed" 4 "$(grep -c '^PROBLEM' report.txt)"

MODEL_MLOCK_KB=20000 expect_report 0 "${doctor[@]}" --qemu ./missing
expect_line 'ok +Intel PT +0 address filters, and a ring of 16384 KiB$'
expect_line 'note +QEMU'
expect_line 'Ready to fuzz with the hardware source'

MODEL_FILTERS=2 MODEL_KERNEL=517 MODEL_RLIMIT_KB=8192 expect_report 0 "${doctor[@]}" --qemu ./missing
expect_line 'ok +Intel PT +2 address filters .before Linux 5.18.*, and a ring of 4096 KiB$'
MODEL_FILTERS=2 MODEL_KERNEL=0 expect_report 0 "${doctor[@]}" --qemu ./missing
expect_line 'note +Intel PT +0 address filters .the kernel refuses'

MODEL_REFUSE=13 MODEL_PARANOID=4 expect_report 1 "${doctor[@]}" --source hardware
expect_line "PROBLEM +Intel PT .*'sudo sysctl kernel.perf_event_paranoid=2'"
