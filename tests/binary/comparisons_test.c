/* Each case is a piece of this program's own code that ends in a branch. */
#include "binary/constants/comparisons.h"
#include "feedback/dictionary.h"

#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include <cmocka.h>

extern const char __ehdr_start[];

static struct binary *self;

__asm__(".pushsection .rodata\n"
        "rodata_number: .quad 0x0807060504030201\n"
        "rodata_text: .asciz \"0123456789abcdefgh\"\n"
        "rodata_long: .asciz \"the quick brown fox jumps over a dog\"\n"
        ".popsection\n"
        ".pushsection .data\n"
        "data_number: .quad 77\n"
        ".popsection");

/* The offset in this file of `branch`, assembled after `code`. */
#define ASSEMBLE(code, branch)                                                                     \
    __extension__({                                                                                \
        const char *address;                                                                       \
        __asm__(".pushsection .text.cases, \"ax\"\n.fill 16, 1, 0xc3\n" code "\n1: " branch        \
                " 2f\nnop\n2: ret\n.popsection\nlea 1b(%%rip), %0"                                 \
                : "=r"(address));                                                                  \
        (uint64_t)((uintptr_t)address - self_base());                                              \
    })

static uintptr_t self_base(void)
{
    return self->position_independent ? (uintptr_t)__ehdr_start : 0;
}

static void expect_token(const struct token *token, const char *bytes, size_t size)
{
    assert_int_equal(token->size, size);
    assert_memory_equal(token->bytes, bytes, size);
}

/* The tokens for taking the branch and for not taking it; "" for none. */
#define EXPECT(code, branch, when_taken, when_not_taken)                                           \
    do {                                                                                           \
        struct branch_comparison found;                                                            \
        assert_true(comparison_at(self, ASSEMBLE(code, branch), &found));                          \
        expect_token(&found.taken.token, when_taken, sizeof(when_taken) - 1);                      \
        expect_token(&found.not_taken.token, when_not_taken, sizeof(when_not_taken) - 1);          \
    } while (0)

#define EXPECT_BOTH(code, branch, token) EXPECT(code, branch, token, token)
#define EXPECT_NONE(code, branch)                                                                  \
    assert_false(comparison_at(self, ASSEMBLE(code, branch), &(struct branch_comparison){0}))

static void equality(void **state)
{
    (void)state;
    EXPECT("cmpl $0x64636261, (%%rdi)", "je", "abcd", "");
    EXPECT("cmpw $0x6261, 6(%%rdi)", "jne", "", "ab");
    EXPECT("movzbl (%%rdi), %%r9d; cmp $0x61, %%r9d", "je", "a", "");
    EXPECT("cmp $-2, %%rax", "je", "\xfe\xff\xff\xff\xff\xff\xff\xff", "");
    EXPECT("movabs $0x6867666564636261, %%rdx; mov %%rdx, %%r12; cmp %%r12, %%rax", "je",
           "abcdefgh", "");
    EXPECT("cmp rodata_number(%%rip), %%rax", "je", "\1\2\3\4\5\6\7\10", "");
    EXPECT("cmp $0x61, %%al; mov %%rax, %%rbx; jb 2f", "je", "a", "");
}

static void arithmetic_before_the_comparison(void **state)
{
    (void)state;
    EXPECT("movb (%%rdi), %%al; sub $0x61, %%al", "je", "a", "");
    EXPECT("movzbl (%%rdi), %%eax; lea -0x30(%%rax), %%edx; cmp $9, %%dl", "ja", ":", "9");
    EXPECT("movzbl (%%rdi), %%eax; xor $0x20, %%eax; cmp $0x41, %%eax", "je", "a", "");
}

static void order(void **state)
{
    (void)state;
    EXPECT("cmp $0x62, %%al", "jg", "c", "b");
    EXPECT("cmp $0x62, %%al", "jae", "b", "a");
    EXPECT("cmp $0x62, %%al", "jb", "a", "b");
    EXPECT("cmp $0x62, %%al", "jle", "b", "c");
    EXPECT("mov $0x62, %%cl; cmp %%al, %%cl", "ja", "a", "b");
}

static void calls(void **state)
{
    (void)state;
    EXPECT_BOTH("lea rodata_text(%%rip), %%rsi; mov $5, %%edx; call *%%rbx; test %%eax, %%eax",
                "jne", "01234");
    EXPECT_BOTH("lea rodata_text+12(%%rip), %%rdi; call *%%rbx; cmp $0, %%eax", "je", "cdefgh");
    EXPECT_BOTH("lea rodata_text(%%rip), %%rdi; mov $3, %%ecx; repz cmpsb; seta %%al; sbb $0, %%al;"
                "test %%al, %%al",
                "jne", "012");
}

static void inlined_memcmp(void **state)
{
    (void)state;
    EXPECT_BOTH("movabs $0x6867666564636261, %%rax; xor (%%rdi), %%rax;"
                "movabs $0x6c6b6a6968676665, %%rdx; xor 4(%%rdi), %%rdx; or %%rax, %%rdx",
                "jne", "abcdefghijkl");
    EXPECT_BOTH(
        "movdqu (%%rdi), %%xmm0; pcmpeqb rodata_text(%%rip), %%xmm0; pmovmskb %%xmm0, %%eax;"
        "cmp $0xffff, %%eax",
        "jne", "0123456789abcdef");
    EXPECT_BOTH(
        "movdqu (%%rdi), %%xmm0; movd 16(%%rdi), %%xmm1; pcmpeqb rodata_text+1(%%rip), %%xmm1;"
        "pcmpeqb rodata_text(%%rip), %%xmm0; pand %%xmm1, %%xmm0; pmovmskb %%xmm0, %%eax;"
        "cmp $0xffff, %%eax",
        "je", "0123456789abcdef1234");
    EXPECT_BOTH("vmovdqu (%%rdi), %%ymm0; vpxor rodata_long(%%rip), %%ymm0, %%ymm0;"
                "vptest %%ymm0, %%ymm0",
                "je", "the quick brown fox jumps over a");
}

static void what_is_not_constant(void **state)
{
    (void)state;
    EXPECT_NONE("cmp %%rax, %%rbx", "je");
    EXPECT_NONE("cmp data_number(%%rip), %%rax", "je");
    EXPECT_NONE("mov $5, %%edx; imul %%ecx, %%edx; cmp %%edx, %%eax", "je");
    EXPECT_NONE("mov $5, %%edx; call *%%rbx; cmp %%edx, %%eax", "je");
    EXPECT_NONE("cmp $5, %%eax; shr %%ecx", "je");
    EXPECT_NONE("cmp $5, %%eax; ret", "je");
}

static void an_instruction_that_capstone_may_not_know(void **state)
{
    (void)state;
    EXPECT("kmovd %%k0, %%eax; vptestnmb %%ymm17, %%ymm17, %%k1; cmp $0x61, %%al", "je", "a", "");
}

static void arguments_on_the_stack(void **state)
{
    /* push 0x1010; push eax; call next; test eax, eax; je next; ret */
    static const uint8_t code[] = "\x68\x10\x10\0\0\x50\xe8\0\0\0\0\x85\xc0\x74\0\xc3word";
    struct binary_range segment = {0x1000, sizeof code, code, .executable = true};
    const struct binary binary = {PTEDGE_MODE_32, .segments = {&segment, .count = 1}};
    struct branch_comparison found;

    (void)state;
    assert_true(comparison_at(&binary, 0x100d, &found));
    expect_token(&found.taken.token, "word", 4);
}

static void arguments_stored_in_place(void **state)
{
    /* mov [esp + 4], 0x1017; mov [esp + 8], 3; call ebx; test eax, eax; je next; ret */
    static const uint8_t code[] =
        "\xc7\x44\x24\4\x17\x10\0\0\xc7\x44\x24\x08\3\0\0\0\xff\xd3\x85\xc0\x74\0\xc3word";
    struct binary_range segment = {0x1000, sizeof code, code, .executable = true};
    const struct binary binary = {PTEDGE_MODE_32, .segments = {&segment, .count = 1}};
    struct branch_comparison found;

    (void)state;
    assert_true(comparison_at(&binary, 0x1014, &found));
    expect_token(&found.taken.token, "wor", 3);
}

static void data_found_from_the_offset_table(void **state)
{
    /* lea eax, [ebx - 0x1ff1]; push eax; push ecx; call ebx; test eax, eax; je next; ret */
    static const uint8_t direct[] =
        "\x8d\x83\x0f\xe0\xff\xff\x50\x51\xff\xd3\x85\xc0\x74\0\xc3word";
    /* The same with mov eax, [0x3000] and a nop first, which loads a pointer to the word. */
    static const uint8_t loaded[] = "\xa1\0\x30\0\0\x90\x50\x51\xff\xd3\x85\xc0\x74\0\xc3word";
    struct binary_range segments[] = {{0x1000, sizeof direct, .executable = true},
                                      {0x3000, 4, (const uint8_t *)"\x0f\x10\0", .writable = true}};
    const struct binary binary = {PTEDGE_MODE_32, .segments = {segments, .count = 2},
                                  .got = 0x3000};
    struct branch_comparison found;

    (void)state;
    for (int i = 0; i < 2; i++) {
        segments[0].bytes = i ? loaded : direct;
        assert_true(comparison_at(&binary, 0x100c, &found));
        expect_token(&found.taken.token, "word", 4);
    }
}

static size_t count_in(const struct dictionary *dictionary, const char *text)
{
    size_t count = 0;

    for (size_t i = 0; i < dictionary->count; i++)
        count += dictionary->tokens[i].size == strlen(text) &&
                 memcmp(dictionary->tokens[i].bytes, text, strlen(text)) == 0;
    return count;
}

static void the_dictionary_has_each_wide_token_once(void **state)
{
    static struct dictionary dictionary;

    (void)state;
    dictionary_add_file(&dictionary, "/proc/self/exe");
    dictionary_add_file(&dictionary, "/proc/self/exe");
    dictionary_add_file(&dictionary, "/dev/null");
    assert_int_equal(count_in(&dictionary, "abcdefgh"), 1);
    assert_int_equal(count_in(&dictionary, "cdefgh"), 1);
    assert_int_equal(count_in(&dictionary, "a"), 0);
    assert_int_equal(count_in(&dictionary, "\xfe\xff\xff\xff\xff\xff\xff\xff"), 0);
    dictionary_clear(&dictionary);
}

static void the_dictionary_has_words_and_tables_but_no_messages(void **state)
{
    static const struct {
        const char *name;
        long number;
    } keywords[] = {{"one-keyword", 1}, {"another-keyword", 2}};
    static const struct {
        char tag[4];
        int number;
    } tags[] = {{"tAG1", 1}, {"tAG2", 2}};
    static struct dictionary dictionary;
    const void *volatile used;

    (void)state;
    used = keywords;
    used = tags;
    used = "w0rd";
    used = "a message";
    (void)used;
    dictionary_add_file(&dictionary, "/proc/self/exe");
    assert_int_equal(count_in(&dictionary, keywords[1].name), 1);
    assert_int_equal(count_in(&dictionary, (const char[]){'t', 'A', 'G', '2', 0}), 1);
    assert_int_equal(count_in(&dictionary, "w0rd"), 1);
    assert_int_equal(count_in(&dictionary, "a message"), 0);
    dictionary_clear(&dictionary);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(equality),
        cmocka_unit_test(arithmetic_before_the_comparison),
        cmocka_unit_test(order),
        cmocka_unit_test(calls),
        cmocka_unit_test(inlined_memcmp),
        cmocka_unit_test(what_is_not_constant),
        cmocka_unit_test(an_instruction_that_capstone_may_not_know),
        cmocka_unit_test(arguments_on_the_stack),
        cmocka_unit_test(arguments_stored_in_place),
        cmocka_unit_test(data_found_from_the_offset_table),
        cmocka_unit_test(the_dictionary_has_each_wide_token_once),
        cmocka_unit_test(the_dictionary_has_words_and_tables_but_no_messages),
    };

    self = binary_open("/proc/self/exe", &(struct error){0});
    int failures = self ? cmocka_run_group_tests(tests, NULL, NULL) : 1;
    binary_free(self);
    return failures;
}
