#!/usr/bin/env bash
# A Go server's panic is a crash, though it closes the connection first.
here=$(realpath "$(dirname "$0")")
# shellcheck source=common.sh
source "$here/common.sh"

command -v go >/dev/null || skip "go is not installed"
CGO_ENABLED=0 go build -buildvcs=false -ldflags=-s "$here/server.go"
for mode in exec fork snapshot; do
    gives hello 'got 5|exited with status 0' --mode "$mode" --socket 47391 -- ./server
    gives BUG 'got 3|crashed*' --mode "$mode" --socket 47391 -- ./server
done
