#!/usr/bin/env bash
# usage: tests/releases/freeze.sh CHECKOUT BUILD
# Keeps what users have of a release in VERSION.tar.xz, for releases_test.sh: its headers and
# examples, the files that it stores, and its answers. Run it once for each release.
set -euo pipefail
here=$(realpath "$(dirname "$0")")

# Stored files name their paths, so all happens under a private /opt.
if [[ ${1-} != --inside ]]; then
    exec unshare --map-root-user --mount --uts "$0" --inside "$(realpath "$1")" "$(realpath "$2")"
fi
checkout=$2 build=$3
mount -t tmpfs none /opt
hostname sample
mkdir /opt/{ptedge,sample}
cp -r "$build"/{bin,lib} /opt/ptedge
cd /opt/sample
export PATH=/opt/ptedge/bin:$PATH PTEDGE=ptedge
# shellcheck source=answers.sh
source "$here/answers.sh"

cp -r "$checkout/libdecode/include" .
mkdir examples seeds answers
cp "$checkout"/examples/library/*.[ch] examples
link=(cc -nostdlib -static-pie "-Wl,-z,separate-code,-z,noexecstack" "$here/sample.S")
"${link[@]}" -o with_id
"${link[@]}" -o without_id -Wl,--build-id=none
printf 'xAAbA' >seeds/letters

for program in with_id without_id; do
    ptedge record -o $program.data ./$program <seeds/letters
done
ptedge cover -i seeds --json report.json ./with_id
ptedge fuzz -i seeds -o campaign -s 1 -E 200 ./with_id >/dev/null
rm -rf .debug

example_answers "$build/examples/library" >answers/examples
recording_answers >answers/recordings
map_answers >answers/maps
tar --sort=name --owner=0 --group=0 --numeric-owner -cJf "$here/$(ptedge --version | cut -d' ' -f2).tar.xz" -- *
