#!/usr/bin/env bash
# usage: list_skipped_test.sh SCRIPTS
# The summary names each test that was skipped in whole or in part, with the reason.
lib=$(realpath "$(dirname "$0")/../lib.sh")
# shellcheck source=../lib.sh
source "$lib"

cat >CTestTestfile.cmake <<END
add_test(whole bash -c ". '$lib' && skip 'no such device'")
add_test(half bash -c ". '$lib' && skip_part 'the second half' 'one CPU'")
add_test(complete true)
set_tests_properties(whole PROPERTIES SKIP_RETURN_CODE 77)
END
ctest -j 2 >/dev/null
expect_equal "the list" $'\thalf: the second half: one CPU\n\twhole: no such device' \
    "$("$1/list-skipped" . | grep -P '^\t' | sort)"
ctest -R complete >/dev/null
expect_equal "an empty list" $'\nNothing was skipped.' "$("$1/list-skipped" .)"
