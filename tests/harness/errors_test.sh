#!/usr/bin/env bash
# usage: errors_test.sh SOURCE
# A target that cannot be run gets a message with the cause.
# shellcheck source=common.sh
source "$(dirname "$0")/common.sh"
use_source "$1"
scenes=$programs/scenes64

# refused PATTERN [OPTION...] TARGET...
refused() {
    expect_exit 1 "$1" "$tools/drive_$how" "${@:2}" <<<''
}

printf '#!/bin/sh\n' >script
echo text >text
cp "$scenes" arm
printf '\xb7' | dd of=arm bs=1 seek=18 conv=notrunc status=none
head -c 5000 "$scenes" >short
sed 's/liblinked64\.so/libabsent64.so/' "$scenes" >unlinked
sed 's|/lib64/ld-linux|/lib46/ld-linux|' "$scenes" >no_loader
chmod +x script text short unlinked no_loader
install -m 644 "$scenes" unmarked

refused "cannot run './absent': No such file" ./absent
refused "cannot find 'absent' in PATH" absent
refused "write './arm'" arm
refused 'Is a directory' "$scratch"
refused 'chmod \+x' ./unmarked
refused 'is a script' ./script
refused 'not an ELF file' ./text
refused 'another CPU' ./arm
refused 'cut short' ./short
refused 'is a library' "$programs/libfuzzed64.so"
for mode in auto exec; do
    refused 'libabsent64.so' --mode $mode ./unlinked
    refused 'needs the loader /lib46' --mode $mode ./no_loader
    refused '--module libabsent matches nothing.*liblinked64.so' --mode $mode --module libabsent "$scenes"
done
refused '--module libc matches nothing' --module libc "$programs/scenes_static"
[[ $how == native ]] || refused 'linked statically' --mode fork "$programs/scenes_static"
refused 'status 1 before it reached main: no licence file' --env EARLY_FAILURE=1 "$scenes"
refused "symbol 'absent'" --entry absent "$scenes"
refused 'not in the code' --entry 0x99999999 "$scenes"
refused 'before it reached library_apply' --entry library_apply "$scenes"
refused "no function 'absent'" --library "$programs/libfuzzed64.so" --function absent
refused 'cannot find the library' --library absent.so

[[ $how == emulated ]] || exit 0
expect_exit 1 'apt install qemu-user' env PATH=/absent "$tools/drive_$how" "$scenes"
refused 'cannot run --qemu ./absent' --qemu ./absent "$scenes"
refused 'linked statically, so it cannot load' --qemu "$programs/scenes_static" "$scenes"
refused 'could not start.*plugin' --qemu false "$scenes"
refused 'could not start.*plugin' --qemu false --mode exec "$scenes"
refused 'could not start' --qemu qemu-i386 "$scenes"
