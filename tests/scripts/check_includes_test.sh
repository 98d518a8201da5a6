#!/usr/bin/env bash
# usage: check_includes_test.sh SCRIPTS
# In a small project, each kind of include that breaks the layers is refused, and no other.
# shellcheck source=../lib.sh
source "$(dirname "$0")/../lib.sh"
check=$1/check-includes

mkdir -p good/{base,libdecode/include/ptedge,harness/hardware,cli,examples,fuzz,tests}
touch good/{base/array,libdecode/{include/ptedge/flow,a,b,c,d},harness/{target,hardware/ring},cli/options,tests/fixture}.h
echo '*.h' >good/base/offers.txt
printf '%s\n' '# A comment.' 'include/ptedge/*.h' '' 'a.h  with its reason' b.h c.h >good/libdecode/offers.txt
echo target.h >good/harness/offers.txt
printf '#include "%s"\n' base/array.h ptedge/flow.h libdecode/a.h harness/target.h options.h >good/cli/main.c
printf '#include <%s>\n' stdio.h sys/stat.h ptedge/flow.h >good/examples/example.c
echo '#include "harness/hardware/ring.h"' | tee good/{harness/source,fuzz/ring,tests/ring}.c >/dev/null
"$check" good || fail "a sound project was refused"

# refused FILE LINE PATTERN
refused() {
    rm -rf bad
    cp -r good bad
    echo "$2" >>"bad/$1"
    expect_exit 1 "^$1.*$3" "$check" bad
    expect_equal "complaints about $2" 1 "$(wc -l <stderr.txt)"
}

refused harness/source.c '#include "cli/options.h"' ':2: cli/options.h is in a later layer'
refused base/array.h '#include "ptedge/flow.h"' 'later layer'
refused fuzz/ring.c '#include "tests/fixture.h"' 'later layer'
refused cli/main.c '#include "harness/hardware/ring.h"' 'not in harness/offers.txt'
refused cli/main.c '#  include <libdecode/d.h>' 'not in libdecode/offers.txt'
refused cli/main.c '#include "../harness/hardware/ring.h"' ' harness/hardware/ring.h is not in'
refused cli/main.c '#include "harness/../libdecode/d.h"' 'not in libdecode/offers.txt'
refused harness/target.h '#include "hardware/ring.h"' 'would pass on harness/hardware/ring.h'
refused examples/example.c '#include "libdecode/a.h"' 'not public'
refused libdecode/offers.txt d.h '4 headers that are not public'
refused harness/offers.txt gone.h 'there is no harness/gone.h'
