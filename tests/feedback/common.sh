# shellcheck shell=bash disable=SC2034
# What the tests through real fuzzers share. Campaigns are bounded by runs and have fixed seeds.
seeds=$(realpath "$(dirname "$0")/../../examples/seeds")
# shellcheck source=../lib.sh
source "$(dirname "$0")/../lib.sh"

outcomes=$1 outcomes_library=$2 examples=$PTEDGE_BUILD/examples
export AFL_NO_UI=1 AFL_NO_AFFINITY=1 AFL_SKIP_CPUFREQ=1 AFL_I_DONT_CARE_ABOUT_MISSING_CRASHES=1 \
    AFL_ALLOW_TMP=1

# quietly COMMAND...: its output, kept in log.txt, shows only if it fails.
quietly() {
    "$@" >log.txt 2>&1 || fail "$*: $(tail -n 20 log.txt)"
}

# statistic OUT NAME: a line of AFL++'s statistics or of ours.
statistic() {
    awk -v name="$2" '$1 == name { print $3 }' "$1"/default/{fuzzer,ptedge}_stats
}

# found OUT FOLDER [PATTERN]: how many inputs afl-fuzz has saved there.
found() {
    find "$1/default/$2" -maxdepth 1 -name "id:*${3:-}*" | wc -l
}

# inputs FOLDER TEXT...: a file for each text, named after it.
inputs() {
    local folder=$1 text
    shift
    mkdir "$folder"
    for text; do printf %b "$text" >"$folder/${text//\\/}"; done
}

# eventually COMMAND...: waits for it to succeed.
eventually() {
    for _ in {1..1200}; do
        "$@" && return
        sleep 0.1
    done
    fail "never true: $*"
}
