#!/usr/bin/env bash
# Recordings from hardware, and streams from campaigns, give exactly their known edges.
# shellcheck source=common.sh
source "$(dirname "$0")/common.sh"
need_traces

for set in "$PTEDGE_TRACES"/recorded/*/; do
    "$PTEDGE" edges --pages "$set/image" "$set/trace.pt" | cmp - "$set/trace.edges"
    expect_same_maps "$set"
done

for archive in "$PTEDGE_TRACES"/streams/*.tar.xz; do
    set=$(basename "$archive" .tar.xz)
    tar xf "$archive"
    "$PTEDGE" edges --pages "$set/image" "$set"/*.pt | cmp - "$set/all.edges"
    while read -r digest trace; do
        expect_equal "$set/$trace" "$digest  -" \
            "$("$PTEDGE" edges --pages "$set/image" "$set/$trace" | sha256sum)"
    done <"$set/edges.sha256"
    expect_same_maps "$set"
    rm -r "$set"
done
