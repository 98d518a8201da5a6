#!/usr/bin/env bash
# usage: tests/bench/campaign.sh BUILD AFL_QEMU_TRACE [PART...]
# Measures whole campaigns under afl-fuzz; docs/campaigns.md has the method. AFL_QEMU_TRACE is the
# program of AFL++'s own QEMU mode, or - to go without. CmpLog needs a newer afl-fuzz than 4.04c;
# one that lies beside AFL_QEMU_TRACE is used for it. The parts are all run by default:
#   speed     runs a second on twelve of Debian's programs, beside QEMU mode
#   static    the same source, linked statically and dynamically
#   compute   the CPU time of long runs, as a multiple of native
#   servers   runs a second on lighttpd and dnsmasq, with --socket
#   modes     the example in snapshot and fork mode, beside a build from source
#   examples  time to the planted bugs, with AFL++ and libFuzzer
#   obstacles time until all of tests/feedback/obstacles.c's comparisons have been passed
#   parsers   blocks covered in four parsers: with the mutator, without, and by QEMU mode's CmpLog
#   heap_cost runs with --heap-check new, beside off
#   heap_bugs time to four silent heap errors
#   maps      snapshot mode's maps against fork mode's
#   memory    memory and descriptors through a long campaign
# These variables change what is measured:
#   PROGRAMS  names for speed, heap_cost, compute, parsers, memory;
#             'tuning' is speed's less the held-out ones
#   DURATION  seconds for each campaign of speed, heap_cost, static, servers, modes, obstacles,
#             parsers, memory
#   TRIES     campaigns for each fuzzer in parsers, up to 9; 3 by default
#   OBSTACLES 'COUNT FILE.c', another program that says "BUG NAME" and crashes behind each
#   SOURCE    ptedge's --source
#   KEEP      a new folder to work in, which is not removed
set -euo pipefail
shopt -s inherit_errexit
(($# >= 2)) || { sed -n '2,/^set/s/^# \?//p' "$0" >&2 && exit 2; }
build=$(realpath "$1") qemu_trace=$2
shift 2
[[ $qemu_trace == - ]] || qemu_trace=$(realpath -es "$qemu_trace")
parts=$(realpath "$(dirname "$0")/campaign")
examples=$(realpath "$parts/../../../examples")
ptedge=$build/bin/ptedge source_option=(--source "${SOURCE:-auto}")
fuzz=("$ptedge" fuzz "${source_option[@]}")
mapfile -t cores < <(taskset -cp $$ | sed 's/.* //' | tr , '\n' | awk -F- '{ for (i = $1; i <= $NF; i++) print i }')
declare -A jobs_running=()
export LC_ALL=C AFL_NO_UI=1 AFL_SKIP_CPUFREQ=1 AFL_I_DONT_CARE_ABOUT_MISSING_CRASHES=1

die() { echo "$*" >&2 && exit 1; }

# chosen_programs DEFAULT...
chosen_programs() {
    local names=${PROGRAMS:-$*}
    echo "${names/tuning/${tuning_programs[*]}}"
}

clean_up() {
    stop_fuzzers
    wait
    rm -rf "$memory"
    [[ ${KEEP-} ]] || rm -rf "$work"
}

# shellcheck source=campaign/programs.sh
source "$parts/programs.sh"
# shellcheck source=campaign/race.sh
source "$parts/race.sh"
# shellcheck source=campaign/speed.sh
source "$parts/speed.sh"
# shellcheck source=campaign/compute.sh
source "$parts/compute.sh"
# shellcheck source=campaign/servers.sh
source "$parts/servers.sh"
# shellcheck source=campaign/findings.sh
source "$parts/findings.sh"
# shellcheck source=campaign/heap.sh
source "$parts/heap.sh"
# shellcheck source=campaign/operands.sh
source "$parts/operands.sh"

(($#)) || set -- speed static compute servers modes examples obstacles parsers heap_cost heap_bugs maps memory
for part; do
    declare -F "part_$part" >/dev/null || { echo "no part is named '$part'" >&2 && exit 2; }
done

work=$(realpath -m "${KEEP:-$(mktemp -u)}")
mkdir "$work"
memory=$(mktemp -d -p /dev/shm)
trap clean_up EXIT
cd "$work"
cc -O2 "$parts/cpu_time.c" -o cpu_time

echo "$(awk -F': ' '/^model name/ { name = $2 } /^cpu family/ { family = $2 } /^model\t/ { model = $2 }
                    END { print name " (family " family ", model " model ")" }' /proc/cpuinfo)," \
    "${#cores[@]} cores, load average $(cut -d' ' -f1 /proc/loadavg)"
for part; do
    printf '\n%s\n\n' "$part"
    "part_$part"
done
