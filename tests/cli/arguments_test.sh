#!/usr/bin/env bash
# What `edges` and `map` make of traces and code as users give them.
# shellcheck source=../libdecode/packet/common.sh
source "$(dirname "$0")/../libdecode/packet/common.sh"

program 'a b:1' 0 aaaaaaaa
dd if='a b:1' of=code.dump bs=4096 skip=1 count=1 conv=sync status=none
printf '\x00\x10\x40\0\0\0\0\0' >code.addr
write 't 1:2' 'psb; mode64; psbend; pge 401000; tnt !; pgd; pge 401000; tnt .; pgd'
edges='0000000000401000 0000000000401002 1
0000000000401000 0000000000401003 1'

for image in '--elf=a b:1' '--elf=a b:1:400000' '--elf=a b:1:0X400000' '--raw=a b:1:400000' \
    '--raw=a b:1:0x1000-0x1005:0x401000' '--raw=a b:1:4096:401000' --pages=code{,.,.addr,.dump}; do
    expect_lines "$image" "$PTEDGE" edges "$image" 't 1:2' <<<"$edges"
done
expect_equal "a pipe" "$edges" "$("$PTEDGE" edges --pages code - < <(cat 't 1:2'))"
head -c -5 't 1:2' >cut.pt
expect_lines "a trace cut short" "$PTEDGE" edges --pages code cut.pt <<<"${edges#*$'\n'}"

mkdir folder
touch empty
for command in edges map; do
    "$PTEDGE" $command --pages code 't 1:2' >good.txt
    for bad in 'empty/it is empty' 'folder/is a folder' 'missing/No such file' 'code.addr/is Intel PT'; do
        expect_exit 1 "${bad%/*}.*${bad#*/}" "$PTEDGE" $command --pages code "${bad%/*}" 't 1:2'
        cmp good.txt stdout.txt || fail "$command lost a good trace to '${bad%/*}'"
    done
    expect_exit 1 'needs its code' "$PTEDGE" $command 't 1:2'
    expect_exit 1 'right address' "$PTEDGE" $command --elf 'a b:1:500000' 't 1:2'
    expect_exit 1 'cannot read missing' "$PTEDGE" $command --elf missing 't 1:2'
    expect_exit 1 'not an x86 ELF' "$PTEDGE" $command --elf empty 't 1:2'
    expect_exit 2 'FILE\[:FROM' "$PTEDGE" $command --raw code.dump 't 1:2'
    expect_exit 2 'no TRACE' "$PTEDGE" $command --pages code
    [[ $("$PTEDGE" $command -h) == Usage:* ]] || fail "$command -h gives no help"
done
for command in edges flow; do
    expect_exit 1 'missing: no such directory' "$PTEDGE" $command --sysroot missing 't 1:2'
    expect_exit 1 'right address' "$PTEDGE" $command --elf 'a b:1:500000' 't 1:2'
done

write other.pt 'psb; mode64; psbend; pge 401000; tip 401000; tnt !; pgd'
expect_exit 0 'does not fit the code' "$PTEDGE" edges --pages code other.pt
