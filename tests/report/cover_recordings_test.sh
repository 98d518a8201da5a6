#!/usr/bin/env bash
# In recordings from hardware, the counts add up to as many instructions as libipt decodes.
# shellcheck source=common.sh
source "$(dirname "$0")/common.sh"
need_traces

while read -r name instructions; do
    set=$PTEDGE_TRACES/recorded/$name
    cover --pages "$set/image" --json report.json "$set/trace.pt" >/dev/null
    expect_equal "$name" "$instructions" \
        "$(jq '[.modules[].blocks[] | (.parts // [.])[] | .hits * .instructions] | add' report.json)"
done <<END
icelake 15
unzip 149576
mruby 6334131
END
