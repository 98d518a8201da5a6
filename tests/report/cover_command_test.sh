#!/usr/bin/env bash
# The command as it is used: corpora, the summary, comparing, and outputs that fail.
# shellcheck source=common.sh
source "$(dirname "$0")/common.sh"

build_scenes scenes -O0 -g
corpus inputs a ab g f ah
cover -i inputs --timeout 2500 --json all.json --drcov all.drcov -- ./scenes >summary.txt

# A crash and a hang are counted, and keep their coverage.
grep -qE '^5 inputs on the [a-z]+ source: 1 crashed, 1 hung$' summary.txt || fail "$(cat summary.txt)"
expect_equal "first inputs" "inputs/1-a inputs/2-ab inputs/4-f inputs/5-ah null" "$(
    for name in count_to compare fault_mid_block hang run_thread; do
        of_function all.json "$name" .first_input
    done | xargs)"
expect_equal "the endless loop" true "$(of_function all.json hang '.blocks[-1].hits > 0')"
expect_equal "calls" 3 "$(of_function all.json count_to .hits)"
expect_equal "format" "ptedge-coverage 1" "$(jq -r '"\(.format) \(.version)"' all.json)"
expect_equal "totals, growth and blocks agree" true "$(jq '
    .totals.blocks == {covered: ([.notable_inputs[].new_blocks] | add), total: (.modules[0].blocks | length)} and
    .totals.blocks.covered == ([.modules[0].blocks[] | select(.hits > 0)] | length)' all.json)"
grep -q " $(jq -r '.totals.blocks | "\(.covered)/\(.total)"' all.json) " summary.txt || fail "no totals"

# The switch hides three cases and what they call, and the gate its call and a whole function.
behind=$(of_function all.json behind_the_gate '.blocks | length + 1')
expect_equal "frontier" "act cases gate fall-through $behind" \
    "$(jq -r '.frontier | sort_by(-.blocks_behind) | (.[0, 1] | .function, .missed), .[1].blocks_behind' all.json | xargs)"
grep -q 'act (scenes.c:.*): jmp rax missed 3 of 8 cases' summary.txt || fail "$(cat summary.txt)"
grep -qE "^ +$behind  scenes 0x[0-9a-f]+ gate \(scenes.c:[0-9]+\): cmp eax, 0x5eed; jne always taken" summary.txt ||
    fail "$(cat summary.txt)"

# drcov holds just the bytes that ran.
entries=$(grep -a '^BB Table' all.drcov | cut -d' ' -f3)
diff <(tail -c $((8 * entries)) all.drcov | od -An -v -w8 -tu2 |
    while read -r low high size module; do printf '%s 0x%x %s\n' "$module" $((high << 16 | low)) "$size"; done) \
    <(jq -r '.modules[0].blocks[] | (.parts // [.])[] | select(.hits > 0) | "0 \(.address) \(.size)"' all.json) ||
    fail "drcov differs from the JSON"
grep -qaE "^0, 0x[0-9a-f]{16}, 0x[0-9a-f]{16}, 0x0{16}, $(realpath scenes)$" all.drcov || fail "drcov's module"

# Neither the order of inputs nor the number of jobs changes a count.
corpus forward ab cd e f g
corpus backward g f e cd ab
cover -i forward -j 1 --json forward.json -- ./scenes >/dev/null 2>&1
cover -i forward -j 3 --json parallel.json -- ./scenes >/dev/null 2>&1
cover -i backward --json - -- ./scenes >backward.json 2>/dev/null
cmp forward.json parallel.json || fail "jobs change the report"
counts() { jq 'del(.notable_inputs) | del(.. | .first_input?)' "$1"; }
diff <(counts forward.json) <(counts backward.json) || fail "order changes the report"

# All instances of a campaign, in the order of finding, and none of AFL++'s own files.
mkdir -p out/{main,second}/{queue/.state,crashes,hangs}
printf a >out/main/queue/id:000000,time:0,orig:seed
printf b >out/main/queue/id:000001,time:900
printf b >out/second/queue/id:000001,time:20
printf f >out/second/crashes/id:000000,sig:11,time:30
printf g | tee out/main/{fuzzer_stats,.cur_input,queue/.state/entry,crashes/README.txt} out/notes >/dev/null
cover -i out --json campaign.json -- ./scenes >/dev/null
expect_equal "campaign" "4 1" "$(jq -r '.inputs | "\(.total) \(.crashed)"' campaign.json)"
expect_equal "first find" out/second/queue/id:000001,time:20 "$(of_function campaign.json compare .first_input)"

total() { cover "$@" --json - -- ./scenes 2>/dev/null | jq .inputs.total; }
expect_equal "crashes without their README" 2 "$(printf a >out/main/crashes/a && total -i out/main/crashes/ -i out/second/crashes)"
mkdir -p "a corpus/inner"
printf a >"a corpus/README.txt"
ln -s ../../inputs/1-a "a corpus/inner/link"
ln -s .. "a corpus/inner/loop"
expect_equal "folders and links" 2 "$(total -i "a corpus/")"

# A program may choose its parser by the extension.
cc -x c -o name - <<'END'
#include <stdio.h>
int main(int argc, char **argv) { return fputs(argv[1], fopen("name.txt", "w")); }
END
name_given() { cover "$@" -j 1 --mode exec -- ./name @@ >/dev/null && basename "$(<name.txt)"; }
corpus pictures a.png b.PNG
expect_equal "names" "input.png input input.jpg" \
    "$(name_given -i pictures) $(name_given -i pictures -i forward/1-ab) $(name_given -i pictures -e .jpg)"

# Slips on the command line are named, and neither run an input nor destroy a file.
expect_exit 2 "'forward' is a folder: put -i" cover forward -- ./scenes
expect_exit 2 'add -i CORPUS' cover -- ./scenes @@
expect_exit 2 "'forward/2-cd' stands before '--'" cover -i forward/* -- ./scenes
expect_exit 1 'scenes is a program or a trace' cover -i forward --lcov scenes -- ./scenes
expect_exit 0 'put @@' cover -i forward -- true

# Comparing, also with a file that an editor has been at, and with another build.
corpus before a b
corpus after a g
cover -i before --json before.json -- ./scenes >/dev/null
(printf '\xef\xbb\xbf' && jq . before.json | sed 's/$/\r/') >edited.json
cover -i after --baseline edited.json --json after.json -- ./scenes >summary.txt
changes() { of_function "$1" "$2" '[.blocks[].change] | unique'; }
expect_equal "changes" '[null] ["lost"] [null,"gained"]' \
    "$(changes after.json count_to) $(changes after.json compare) $(changes after.json gate)"
read -r gained lost < <(jq -rs 'map([.modules[0].blocks[] | select(.hits > 0).address]) |
    "\(.[1] - .[0] | length) \(.[0] - .[1] | length)"' before.json after.json)
grep -q "$gained blocks newly covered, $lost lost" summary.txt || fail "$(cat summary.txt)"
mkdir moved
build_scenes moved/scenes -O0 -falign-functions=256
expect_exit 0 'another build' cover -i after --baseline before.json --json moved.json -- moved/scenes
expect_equal "changes in another build" '[null] ["lost"]' \
    "$(changes moved.json count_to) $(changes moved.json compare)"
head -c 2000 before.json >cut.json
jq '.version = 2' before.json >newer.json
expect_exit 1 'cut.json, line [0-9]+: the file ends too soon.*whole file' cover -i after --baseline cut.json -- ./scenes
expect_exit 1 'newer.json, line 3: .*version' cover -i after --baseline newer.json -- ./scenes
line=$(grep -n -m1 '"instructions":[0-9]' before.json | cut -d: -f1)
sed "${line}s/hits/hats/" before.json >damaged.json
expect_exit 1 "damaged.json, line $line: a block needs" cover -i after --baseline damaged.json -- ./scenes
cat before.json before.json >twice.json
expect_exit 1 'twice.json, .*more follows' cover -i after --baseline twice.json -- ./scenes
cover -i after --baseline <(jq -cS '.added = [1, null, {}] | .count = 2' before.json) -- ./scenes >summary.txt
grep -q "$gained blocks newly covered, $lost lost" summary.txt || fail "sorted, from a pipe: $(cat summary.txt)"

percent=$(jq '.totals.blocks | 100 * .covered / .total | floor' before.json)
cover -i before --fail-under "$percent%" -- ./scenes >/dev/null
expect_exit 1 'below --fail-under' cover -i before --fail-under $((percent + 1)) --json low.json -- ./scenes
cmp before.json low.json || fail "a report below the threshold was not written"
expect_exit 2 percentage cover -i before --fail-under 101 -- ./scenes

# A failure leaves the earlier files as they were, and no others.
mkdir kept empty
echo earlier | tee kept/report.{json,drcov} >/dev/null
outputs=(--json kept/report.json --drcov kept/report.drcov --html kept/new/page)
expect_exit 1 'missing' cover -i before "${outputs[@]}" -- ./missing
expect_exit 1 'empty holds no inputs' cover -i empty "${outputs[@]}" -- ./scenes
expect_exit 1 'cannot write nowhere/x.info' cover -i before "${outputs[@]}" --lcov nowhere/x.info -- ./scenes
expect_exit 1 'No space left' cover -i before "${outputs[@]}" --lcov /dev/full -- ./scenes
expect_exit 1 'two outputs' cover -i before "${outputs[@]}" --lcov kept/../kept/report.json -- ./scenes
expect_exit 1 'two outputs' cover -i before --json kept/new.json --drcov kept/../kept/new.json -- ./scenes
expect_equal "files after failures" "report.drcov report.json" "$(find kept -mindepth 1 -printf '%f\n' | sort | xargs)"
expect_equal "their contents" "earlier earlier" "$(cat kept/* | xargs)"
