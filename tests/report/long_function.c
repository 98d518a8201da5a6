/* A target with what a page finds hard: a long function, long names, and calls into libraries.
 * With -DLIBRARY it is the library that runs. */
#include <unistd.h>

/* The symbol of a::very::long_namespace_name::Parser<std::string>::parse_NAME(int, int, char
 * const*). */
#define LONG_NAME(name) __asm__("_ZN1a4very19long_namespace_name6ParserISsE9parse_" #name "EiiPKc")

int in_library(int letter);
int idle(int letter);
int parse_one(int letter) LONG_NAME(one);
int parse_two(int letter) LONG_NAME(two);

#ifdef LIBRARY
int in_library(int letter)
{
    return letter + 1;
}

int parse_one(int letter)
{
    return letter == 0x12345678 ? in_library(letter) : 1;
}

int parse_two(int letter)
{
    return letter == 0x12345679 ? in_library(letter) : 2;
}
#else
static volatile int total;

#define TEST(value) total = letter == (value) ? total + 1 : total;
#define TEST_4(value) TEST(value) TEST((value) + 1) TEST((value) + 2) TEST((value) + 3)
#define TEST_16(value) TEST_4(value) TEST_4((value) + 4) TEST_4((value) + 8) TEST_4((value) + 12)

static int callee(int letter)
{
    return parse_one(letter) + parse_two(letter);
}

static void long_function(int letter)
{
    TEST_16(48) TEST_16(64) TEST_16(80) TEST_16(96) total += callee(letter);
    TEST_16(112)
    total += in_library(letter);
    if (!letter)
        total += idle(letter);
}

int main(void)
{
    char letter;
    while (read(STDIN_FILENO, &letter, 1) == 1)
        long_function(letter);
    return 0;
}
#endif
