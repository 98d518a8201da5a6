#!/usr/bin/env bash
# The lcov output against gcov, and from separate debug files.
# shellcheck source=common.sh
source "$(dirname "$0")/common.sh"

corpus inputs aab cde gz
gcc -O0 -pthread --coverage -o counted "$here/scenes.c"
for input in inputs/*; do
    ./counted <"$input"
done
gcov --json-format --stdout --branch-probabilities counted-scenes.gcda | jq '.files[0]' >gcov.json

gcc -O0 -g -pthread -o scenes "$here/scenes.c"
cover -i inputs --lcov scenes.info -- ./scenes >/dev/null
expect_equal "source file" "SF:$here/scenes.c" "$(grep ^SF: scenes.info)"

# docs/reports.md explains why these lines differ.
others=$(grep -nE '^ *[{}]$|:$|setjmp\(' "$here/scenes.c" | cut -d: -f1 | paste -sd'|')
statements() { grep -vE "^($others)," | sort -n; }
jq -r '.lines[] | "\(.line_number),\(.count)"' gcov.json | statements >expected
sed -n 's/^DA://p' scenes.info | statements >actual
(($(wc -l <expected) > 50)) || fail "gcov listed too few lines"
diff expected actual || fail "the lines differ from gcov's"

diff <(jq -r '.functions[] | "\(.execution_count),\(.name)"' gcov.json | sort) \
    <(sed -n 's/^FNDA://p' scenes.info | sort) || fail "the functions differ from gcov's"

# The range check of the switch has one more direction: into its table, for all but the "z".
diff <(jq -r '.lines[] | "\(.line_number) \(.branches[].count, (select(.branches[2]).count - 1))"' gcov.json | sort) \
    <(sed -nE 's/-$/0/; s/^BRDA:([0-9]+),.*,/\1 /p' scenes.info | sort) || fail "the branches differ from gcov's"

genhtml --branch-coverage -o pages scenes.info >genhtml.txt 2>&1 || fail "genhtml: $(cat genhtml.txt)"
# lcov 2 would like each function's last line, which lcov 1 cannot read.
! grep -vE 'begin/end line|unsupported,unsupported|1 warning message' genhtml.txt | grep -iE 'warning|error' || fail "genhtml complained"

for command in "clang -g" "clang -gdwarf-4 -gsplit-dwarf" "gcc -g -gsplit-dwarf"; do
    $command -O0 -pthread -o other "$here/scenes.c"
    cover -i inputs --lcov other.info -- ./other >/dev/null
    diff <(grep -E '^(SF|FN)' scenes.info) <(grep -E '^(SF|FN)' other.info) || fail "$command: other functions"
done

printf '%s\n' 'int main() {' 'auto twice = [](int n) {' 'return 2 * n; };' 'return twice(twice(0)); }' >lambda.cc
g++ -O0 -g -o lambda lambda.cc
cover -i inputs --lcov lambda.info -- ./lambda >/dev/null
expect_equal "a lambda" "FN:2 FNDA:6" "$(sed -n 's/,_ZZ4main.*//p' lambda.info | xargs)"

# Without DWARF the other outputs are still written.
mkdir debug
objcopy --only-keep-debug scenes debug/scenes.debug
objcopy --strip-all --add-gnu-debuglink=debug/scenes.debug scenes stripped
expect_exit 1 'needs DWARF.*--html' cover -i inputs --lcov none.info --json still.json -- ./stripped
[[ ! -e none.info && -s still.json ]] || fail "without DWARF, the wrong files were written"

cover -i inputs --lcov linked.info --debug-dir debug -- ./stripped >/dev/null
cmp scenes.info linked.info || fail "a debug file found by its name gave other lines"

id=$(readelf -n scenes | awk '/Build ID/ { print $3 }')
mkdir -p "by id/.build-id/${id:0:2}"
mv debug/scenes.debug "by id/.build-id/${id:0:2}/${id:2}.debug"
cover -i inputs --lcov by-id.info --debug-dir "by id" -- ./stripped >/dev/null
cmp scenes.info by-id.info || fail "a debug file found by its build-id gave other lines"
