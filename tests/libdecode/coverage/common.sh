# shellcheck shell=bash
# shellcheck source=../../lib.sh
source "$(dirname "${BASH_SOURCE[0]}")/../../lib.sh"

# expect_same_maps SET: each trace's map depends on neither the budget nor the traces before it.
expect_same_maps() {
    local traces=("$1"/*.pt) map=("$PTEDGE" map --pages "$1/image") size
    "${map[@]}" --cache-size 0 "${traces[@]}" >expected.txt
    ! grep -q ' 0 [0-9a-f]*$' expected.txt || fail "$1 has an empty map"
    for size in 256M 1M; do
        "${map[@]}" --cache-size "$size" "${traces[@]}" | diff expected.txt - || fail "$1 in $size"
    done
    printf '%s\n' "${traces[@]}" | tac | xargs -d '\n' "${map[@]}" | sort | diff <(sort expected.txt) - ||
        fail "$1 backwards"
    expect_equal "$1, cold and starved" "$(tail -n 1 expected.txt)" \
        "$("${map[@]}" --cache-size 1 "${traces[-1]}")"
}
