#!/usr/bin/env bash
# shellcheck source=../../cli/completion.bash
source "$(dirname "$0")/../../cli/completion.bash"
# shellcheck source=../lib.sh
source "$(dirname "$0")/../lib.sh"

# completes LINE EXPECTED
completes() {
    COMP_LINE="ptedge $1"
    COMP_POINT=${#COMP_LINE}
    _ptedge "$PTEDGE" "${1##*[ =:]}" || true
    expect_equal "completing '$1'" "$2" "${COMPREPLY[*]}"
}

completes 'd' 'dump doctor'
completes 'doctor --s' '--self-test --source='
completes 'fuzz -i in --jo' '--jobs='
completes 'fuzz --source=h' hardware
completes 'fuzz --source ' 'auto hardware native emulated'
completes 'run --mode=' 'auto exec fork snapshot loop'
completes 'dump --sb:v' verbose
completes 'dump --sb:com' compact
completes 'cover --html=' ''
completes 'cover -i ' ''
completes 'run -- afl-showm' afl-showmap
completes 'run -- program --mo' ''
