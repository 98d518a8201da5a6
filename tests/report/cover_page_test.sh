#!/usr/bin/env bash
# Makes a report full of awkward names, and has page_test.js use its page in Chromium.
# shellcheck source=common.sh
source "$(dirname "$0")/common.sh"

build_scenes plain -O0 -g -no-pie -Wl,-Ttext-segment=0xe00000 # addresses that start with a letter
objcopy --redefine-sym 'count_to=</script><script>alert(1)</script>' --redefine-sym 'hang=<!--<script>' \
    --redefine-sym compare=_ZN7letters7compareIcEEiPKT_S3_ plain '<script>'
corpus before c
corpus inputs a g f
printf b >'inputs/<img src=x onerror=alert(2)>'
cover -i before --json '<b>.json' -- './<script>' >/dev/null 2>&1
cover -i inputs --baseline '<b>.json' --html 'the page' --json report.json -- './<script>' >/dev/null
HOME=$scratch node "$here/page_test.js" 'the page/index.html' report.json
