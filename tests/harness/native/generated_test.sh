#!/usr/bin/env bash
# Generated code runs as it does untranslated, however it is changed, and gives coverage.
# shellcheck source=common.sh
source "$(dirname "$0")/common.sh"

acts_in generated >inputs
same_as_untranslated 'exec fork snapshot' '' "$built/acts" @@
same_as_untranslated snapshot '--exclude [generated]' "$built/acts" @@

# The timing of a thread decides how often its loop runs.
sed -i /patch-from-thread/d inputs
edges_by_act() {
    without_edges | tac | awk '$1 != "edge" { act = $1 } { print act, $0 }' | sort -u
}
while read -r act; do drive --edges "$built/acts" @@ <<<"$act"; done <inputs | edges_by_act >expected
for mode in fork snapshot; do
    { cat inputs && tac inputs; } | drive --edges --mode $mode "$built/acts" @@ | edges_by_act >actual
    expect_same "edges in $mode mode, after other code has been at the same place" expected actual
done

# branch_counts ACT: how often generated code took each distance forwards or back.
branch_counts() {
    drive --edges "$built/acts" <<<"$1" | numbered_modules_as_one |
        perl -lane '$sums{hex($F[4]) - hex($F[2])} += $F[5] if "@F[1, 3]" eq "[generated] [generated]";
                    END { print join ",", map "$_: $sums{$_}", sort { $a <=> $b } keys %sums }'
}
expect_equal "a loop that rewrites itself" '-11: 9,2: 1' "$(branch_counts last-instruction)"
expect_equal "a branch that moves" '2: 3,4: 3' "$(branch_counts move-branch)"

# map_of INPUT [OPTION...]
map_of() {
    echo "$1" >input
    summary_line map --source "$how" "${@:2}" -- "$built/unpacker" input
}
first=$(map_of no)
for mode in fork snapshot snapshot; do
    expect_equal "the map in another process" "$first" "$(map_of no --mode $mode)"
done
[[ $(map_of Un) != "$first" ]] || fail "a branch of generated code is not in the map"
expect_equal "maps without generated code" "$(map_of no --exclude '[generated]')" \
    "$(map_of Un --exclude '[generated]')"
expect_equal "a crash in generated code" 'signal 4' "$(drive "$built/unpacker" @@ <<<UP | endings)"
