#!/usr/bin/env bash
# Places in the code, --input-in, --exit, -f and --terminal.
# shellcheck source=common.sh
source "$(dirname "$0")/common.sh"
buried=$1 library=$2 routes=$3 fine='exited with status 0'

mkdir in
printf abc | tee in/a1 in/a2 >in/a3
printf '((x' >in/b
printf HEADsample >sample
strip -o stripped "$buried"
strip -o stripped.so "$library"

parse=(--input-in 'rsi,rdx' --entry "$(address_of parse "$buried")" -- ./stripped sample)
gives hello "parsed 5 at 1|$fine" "${parse[@]}"
gives '(x' "parsed 1 at 2|parsed 2 at 1|$fine" "${parse[@]}"
gives '(BUG' 'crashed*' --mode fork "${parse[@]}"
repeats in "${parse[@]}"
gives ab "parsed 2 at 1|$fine" --function buried:hidden -- "$buried" sample
gives ab "parsed 2 at 1|$fine" --function hidden --start-input sample -- "$buried" @@
gives ab "parsed 2 at 1|$fine" --input-in '%RSI, %RDX' \
    --function "stripped.so:0x$(address_of parse "$library")" -- ./stripped sample ./stripped.so

for source in emulated native; do
    [[ $source == native ]] || has_qemu 'the emulated source' || continue
    gives BUG 'crashed*' --library ./stripped.so --function "$(address_of hidden "$library")"
    gives ab "parsed 2 at 1|$fine" --library "$library" --function hidden
    gives HEADBUG 'crashed*' -f sample -- "$buried" sample
    expect_equal "the file of -f afterwards" HEADsample "$(cat sample)"
done
gives '' 'parsed 6 at 1|cleanup|*8' -f sample -- "$buried" sample
gives HEADa 'parsed 1 at 1|cleanup|*8' -f fresh -- "$buried" @@
[[ ! -e fresh ]] || fail "-f left its file"

for mode in exec snapshot; do
    gives '' "parsed 6 at 1|$fine" --mode "$mode" --exit cleanup --exit abort -- "$buried" sample
    gives '' "parsed 6 at 1|$fine" --mode "$mode" --exit "${library##*/}:cleanup" -- ./stripped sample "$library"
done
gives HEADBUG "$fine" --exit abort -f sample -- "$buried" sample
gives ab "$fine" --exit parse --library "$library" --function hidden

mkdir routes
for route in a b c; do echo $route >routes/$route; done
for mode in fork snapshot; do
    "$ptedge" cover -j 1 -i routes --mode $mode --exit finish --json routes.json -- "$routes" >stdout.txt
    expect_equal "crashes behind an exit, in $mode mode" 0 "$(jq .inputs.crashed routes.json)"
done

# shellcheck disable=SC2016 # for that shell
gives 'secret' "secret|$fine" --terminal -- bash -c '[[ -t 0 ]] && read -rs word </dev/tty; echo "$word"'

expect_exit 1 "has no symbol 'parse'" "$ptedge" run --entry stripped:parse ./stripped sample
expect_exit 1 'loads no such module' "$ptedge" run --entry other.so:0x10 ./stripped sample
expect_exit 1 'not in the code' "$ptedge" run --exit 0x999999 ./stripped sample
expect_exit 0 'typo is in none of the code' "$ptedge" run --exit typo ./stripped sample
has_qemu 'the emulated source' && expect_exit 1 'needs the native or the hardware' "$ptedge" run --source emulated "${parse[@]}" <in/b
expect_exit 2 'two 64-bit registers' "$ptedge" run --input-in rsi,rsp --entry parse "$buried"
expect_exit 2 'needs --function or --entry' "$ptedge" run --input-in rsi,rdx "$buried"
