#!/usr/bin/env bash
# Makes four reports, and has page_test.js use their pages in Chromium.
# shellcheck source=common.sh
source "$(dirname "$0")/common.sh"

# One is full of awkward names, and has source lines, a crash and a hang.
build_scenes plain -O0 -g -no-pie -Wl,-Ttext-segment=0xe00000 # addresses that start with a letter
objcopy --redefine-sym 'count_to=</script><script>alert(1)</script>' --redefine-sym 'hang=<!--<script>' \
    --redefine-sym compare=_ZN7letters7compareIcEEiPKT_S3_ plain '<script>'
corpus before c
corpus inputs a g f h
printf b >'inputs/<img src=x onerror=alert(2)>'
cover -i before --json '<b>.json' -- './<script>' >/dev/null 2>&1
cover -i inputs --timeout 2500 --baseline '<b>.json' --html 'the page' --json 'the page.json' -- './<script>' >/dev/null &
scenes=$!

# The second is of a campaign, and has a huge module in which nothing is covered.
cc -shared -nostdlib -x assembler -o libidle.so - <<'END'
.macro function name, nops=0
.globl \name; .type \name, @function
\name: .fill \nops, 1, 0x90; ret
.endm
.macro numbered; function small_\@; .endm
function idle, 1500000
.rept 300; numbered; .endr
.section .note.GNU-stack, "", @progbits
END
cc -shared -fPIC -DLIBRARY -o libused.so "$here/long_function.c"
cc -o long "$here/long_function.c" -L. -lused -lidle "-Wl,-rpath,$PWD"
mkdir -p out/{main,second}/{queue,crashes}
printf 1 >out/main/queue/id:000000,time:0,execs:0,orig:seed
printf 5Kz >out/main/queue/id:000001,src:000000,time:10,execs:100,op:havoc,rep:16,+cov
printf 7b >out/second/queue/id:000001,src:000000,time:20,execs:200,op:havoc,rep:16,+cov
cover -i out/main/queue/id:000000* --json seed.json -- ./long >/dev/null
expect_exit 0 'libidle.so is so large that the page leaves out the code of 301 functions' \
    cover -i out --baseline seed.json --html campaign --json campaign.json -- ./long
wait $scenes

cc -O0 -o generator "$here/generator.c"
corpus made a12 p
cover -i made -j 1 --source native --html generated --json generated.json -- ./generator >/dev/null

cc -w -O0 -pthread -o faulty "$here/triage/bugs.c"
corpus crashes x WAAAA J xJ M A
cover -i crashes --html bugs --json bugs.json -- ./faulty >/dev/null
"$PTEDGE" triage -i crashes --json buckets.json -- ./faulty >/dev/null

# With nothing covered at all there is no page.
expect_exit 1 'no code of the chosen modules ran' cover -i out --module libidle --html nothing -- ./long
[[ ! -e nothing ]] || fail "a report of nothing left its folder"

mkdir cut
head -c -100 campaign/index.html >cut/index.html
HOME=$scratch node "$here/page_test.js"
