#!/usr/bin/env bash
# --socket, for each way in which a program waits and serves.
# shellcheck source=common.sh
source "$(dirname "$0")/common.sh"
server=$1 static=$2 fine='exited with status 0'

mkdir in
printf abc | tee in/a1 in/a2 >in/a3
printf BUx >in/b

# serves PROGRAM PROTOCOL ARGUMENT...
serves() {
    local command=(--socket "$2:47391" -- "$@")
    gives hello "*got 5|$fine" "${command[@]}"
    gives xBUG "*crashed*" "${command[@]}"
    repeats in "${command[@]}"
}

for waiting in block poll select epoll nested spin; do
    serves "$server" tcp 4 "$waiting" plain
    serves "$server" udp 6 "$waiting" plain
    serves "$server" tcp 6 "$waiting" stubborn
done
for handling in whole leaky thread fork pool sleepy client; do
    serves "$server" tcp 6 block "$handling"
done
serves "$server" tcp 4 splice whole
serves "$server" tcp 4 poll fork
serves "$server" udp 4 poll client
serves "$static" tcp 4 epoll whole
# Its maps may differ, as the traced C library shows which thread was first.
gives hello "got 5|$fine" --socket 47391 -- "$static" tcp 4 select thread
gives xBUG "*crashed*" --socket 47391 -- "$static" tcp 4 select thread

plain=(--socket 47391 -- "$server" tcp 4 poll whole)
gives '' "got 0|$fine" "${plain[@]}"
gives "$(head -c 1000000 /dev/zero | tr '\0' x)" "got 1000000|$fine" "${plain[@]}"
for mode in exec fork; do
    gives BUG 'got 3|crashed*' --mode "$mode" "${plain[@]}"
done
gives hello "got 5|$fine" --entry main --socket 47391 -- "$server" tcp 4 block prefork

# The heap's last check comes when all threads wait.
gives HEAP 'got 4|crashed with heap overflow*' --heap-check all --socket 47391 -- "$server" tcp 4 block pool

# No run costs a worker, and none is left with what another did not take.
printf BUG >in/crash
for style in epoll,plain poll,thread epoll,fork select,pool; do
    "$ptedge" cover -j 1 -i in --source native --socket 47391 -- "$server" tcp 4 "${style%,*}" "${style#*,}" >log.txt 2>&1
    [[ $(<log.txt) == *': 1 crashed, 0 hung'* && $(<log.txt) != *snapshot* ]] || fail "cover: $(cat log.txt)"
done
expect_exit 0 'the target crashed' "$ptedge" record -o run.data --source native "${plain[@]}" <in/crash

# A program that the runtime does not see gets no socket for the network either.
gives x 'exited with status 10' --mode exec --socket 1 -- env "$server" tcp 4 block probe
gives x 'exited with status 11' --mode exec -- env "$server" tcp 4 block probe

gives hello "got 5|$fine" --follow-exec --socket 47391 -- env "$server" tcp 4 poll thread
expect_exit 1 'add --follow-exec' "$ptedge" run --socket 47391 env "$server" tcp 4 block plain <in/b
expect_exit 1 'stay in the foreground' "$ptedge" run --socket 47391 "$server" tcp 4 block daemon <in/b
expect_exit 1 'calls tcp:47391, which --socket tcp:47391 serves' \
    "$ptedge" run --socket 80 "$server" tcp 4 block client <in/b
has_qemu 'the emulated source' && expect_exit 1 'needs the native or the hardware' "$ptedge" run --source emulated "${plain[@]}" <in/b
expect_exit 2 'from 1 to 65535' "$ptedge" run --socket tcp:65536 "$server"
expect_exit 2 'none of @@' "$ptedge" run --socket 80 "$server" @@
