#!/usr/bin/env bash
# usage: releases_test.sh CC LIBRARY_FOLDER ARCHIVE...
# Programs written against a release work with today's library, and what it stored opens whole.
# freeze.sh makes a release's archive, which then never changes.
here=$(realpath "$(dirname "$0")")
# shellcheck source=../lib.sh
source "$here/../lib.sh"
# shellcheck source=answers.sh
source "$here/answers.sh"
cc=("$1" -Wall -Werror) libraries=$2
[[ $PTEDGE_SANITIZED == 0 ]] || cc+=("-fsanitize=address,undefined")

# same_answers NAME COMMAND...
same_answers() {
    "${@:2}" >answers.txt 2>stderr.txt || fail "$release, $1: $(cat stderr.txt)"
    diff "answers/$1" answers.txt || fail "$release (<) gave other answers about $1"
}

# With the release's headers, it is as if the programs had been built back then.
check_examples() {
    local headers source
    mkdir built
    for headers in "$here/../../libdecode/include" include; do
        for source in examples/*.c; do
            "${cc[@]}" -I "$headers" "$source" -o "built/$(basename "$source" .c)" \
                -L "$libraries" -lptedge -Wl,-rpath,"$libraries"
        done
        same_answers examples example_answers built
    done
}

cover() {
    "$PTEDGE" cover --json today.json "$@" ./with_id >log.txt 2>&1 || fail "$release: $(cat log.txt)"
}

check_report() {
    local changes='.totals | "\(.gained) gained, \(.lost) lost"'
    cover -i seeds --baseline report.json
    expect_equal "against the same input" "0 gained, 0 lost" "$(jq -r "$changes" today.json)"
    expect_equal "fields that changed" "" "$(jq -c --slurpfile today today.json '
        del(.ptedge, .source, .baseline, .modules[].path) | tostream | select(length == 2) |
        . as [$path, $value] | select($today[0] | getpath($path) != $value)' report.json)"
    printf x >no_letter
    cover -i no_letter --baseline report.json
    expect_equal "against a poorer input" "0 gained, 1 lost" "$(jq -r "$changes" today.json)"
}

sums() {
    find "campaign/default/$1"* -maxdepth 1 -name 'id:*' -exec md5sum {} + | cut -d' ' -f1 | sort -u
}

check_campaign() {
    local queue crashes
    queue=$(sums queue) crashes=$(sums crashes)
    cover -i campaign
    expect_equal "inputs of the campaign" "$(find campaign/default/{queue,crashes} -maxdepth 1 -name 'id:*' | wc -l)" \
        "$(jq .inputs.total today.json)"
    "$PTEDGE" fuzz -o campaign -s 1 -E 1 -t 60000 ./with_id >log.txt 2>&1 ||
        fail "$release: resuming: $(tail -20 log.txt)"
    expect_equal "inputs lost by resuming" "" "$(comm -23 <(echo "$queue") <(sums queue))"
    expect_equal "crashes lost by resuming" "" "$(comm -23 <(echo "$crashes") <(sums crashes))"
    grep -q "Loaded a total of $(wc -l <<<"$queue") seeds" log.txt || fail "$release: $(cat log.txt)"
}

(($# > 2)) || fail "there is no archive of a release"
for archive in "${@:3}"; do
    release=$(basename "$archive" .tar.xz)
    mkdir "$scratch/$release"
    cd "$scratch/$release"
    tar --no-same-owner -xf "$archive"
    check_examples
    same_answers recordings recording_answers
    same_answers maps map_answers
    check_report
    check_campaign
done
