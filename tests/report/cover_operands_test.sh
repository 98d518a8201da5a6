#!/usr/bin/env bash
# The frontier is ranked by what its branches compare.
# shellcheck source=common.sh
source "$(dirname "$0")/common.sh"

cc -O0 -fno-builtin -o gates -x c - <<'END'
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
static union { char text[16]; unsigned number; } input;
static volatile int total;
static void much(void) { for (int i = 0; i < 9; i++) if (total & 1) total++; else if (total) total--; }
static void flag(int count) { if (count > 5) much(); }
static void magic(void) { if (input.number == 0x5eed1234) total++; }
static void range(void) { if ((unsigned char)input.text[0] > 'z') total++; }
static void word(void) { if (strcmp(input.text, "sesame") == 0) total++; }
static void memory(void) { free(malloc(input.text[0])); if (!malloc(input.text[0])) much(); }
static void lonely(void) { if (input.text[1] == '!') total++; }
int main(int argc, char **argv)
{
    read(0, &input, 15);
    flag(argc), magic(), range(), word(), memory();
    if (input.text[0] == 'w')
        lonely();
}
END
corpus inputs 0bcd wxyz
cover -i inputs --json gates.json -- ./gates >summary.txt

branch() { jq -c --arg name "$1" '.frontier[] | select(.function == $name) | [.varies, .seen, .wanted]' gates.json; }
expect_equal magic '[true,["0x64636230","0x7a797877"],"0x5eed1234"]' "$(branch magic)"
expect_equal range "[true,[\"0x30 '0'\",\"0x77 'w'\"],\"above 0x7a 'z'\"]" "$(branch range)"
expect_equal word '[true,["\"0bcd\"","\"wxyz\""],"\"sesame\""]' "$(branch word)"
expect_equal flag '[false,["1"],"above 5"]' "$(branch flag)"
expect_equal memory '[false,["an address"],"0"]' "$(branch memory)"
expect_equal lonely "[null,[\"0x78 'x'\"],\"0x21 '!'\"]" "$(branch lonely)"
expect_equal order 'true null false' "$(jq '.frontier[].varies' gates.json | uniq | xargs)"
grep -A1 ' magic: ' summary.txt | grep -q 'varies with the input: saw 0x64636230, 0x7a797877; wants 0x5eed1234' ||
    fail "no operands in: $(cat summary.txt)"
grep -A1 ' flag: ' summary.txt | grep -q 'never varied: saw 1' || fail "no mark in: $(cat summary.txt)"
