#include "libdecode/x86/x86.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#define AT 0x1000
#define OTHER PTEDGE_CLASS_OTHER
#define COND PTEDGE_CLASS_CONDITIONAL
#define JUMP PTEDGE_CLASS_JUMP
#define CALL PTEDGE_CLASS_CALL
#define RET PTEDGE_CLASS_RETURN
#define FAR_JUMP PTEDGE_CLASS_FAR_JUMP
#define FAR_CALL PTEDGE_CLASS_FAR_CALL
#define FAR_RET PTEDGE_CLASS_FAR_RETURN

/* Each is one whole instruction at AT. A target of 0 means that it is no direct branch. */
/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): the order suits the reader */
static const struct {
    int bits;
    const char *hex;
    enum ptedge_class kind;
    uint64_t target;
    const char *text;
} cases[] = {
    {64, "90", OTHER, 0, "nop"},
    {64, "48 b8 01 02 03 04 05 06 07 08", OTHER, 0, "movabs rax, imm64"},
    {64, "66 b8 01 02", OTHER, 0, "mov ax, imm16"},
    {64, "48 66 b8 01 02", OTHER, 0, "a REX before a prefix is void"},
    {64, "66 48 05 01 02 03 04", OTHER, 0, "REX.W beats 66"},
    {64, "a1 01 02 03 04 05 06 07 08", OTHER, 0, "mov eax, moffs64"},
    {64, "67 a1 01 02 03 04", OTHER, 0, "mov eax, moffs32"},
    {64, "8b 04 25 01 02 03 04", OTHER, 0, "SIB with no base"},
    {64, "8b 44 25 01", OTHER, 0, "SIB with rbp"},
    {64, "67 8b 06", OTHER, 0, "67 gives 32-bit addresses"},
    {64, "f6 c0 01", OTHER, 0, "test al, 1"},
    {64, "f7 c8 01 02 03 04", OTHER, 0, "test's alias"},
    {64, "f7 d0", OTHER, 0, "not eax"},
    {64, "c8 01 02 03", OTHER, 0, "enter"},
    {64, "f3 0f 1e fa", OTHER, 0, "endbr64"},
    {64, "c7 f8 01 02 03 04", OTHER, 0, "xbegin"},
    {64, "c6 f8 01", OTHER, 0, "xabort"},
    {64, "0f 20 05", OTHER, 0, "mov from cr0 ignores mod"},
    {64, "66 0f 38 00 c1", OTHER, 0, "pshufb"},
    {64, "66 0f 3a 0f c1 08", OTHER, 0, "palignr"},
    {64, "66 0f 78 c0 01 02", OTHER, 0, "extrq"},
    {64, "0f 78 c0", OTHER, 0, "vmread"},
    {64, "0f 0f 40 01 9e", OTHER, 0, "3DNow pfadd"},
    {64, "c5 f8 77", OTHER, 0, "vzeroupper"},
    {64, "c5 f9 70 c1 01", OTHER, 0, "vpshufd"},
    {64, "c4 e3 79 0f c1 08", OTHER, 0, "vpalignr"},
    {64, "c4 e7 7b f8 c0 01 02 03 04", OTHER, 0, "urdmsr, VEX map 7"},
    {64, "62 f1 7c 48 10 40 01", OTHER, 0, "vmovups zmm"},
    {64, "62 f3 7d 48 3f c1 04", OTHER, 0, "vpcmpb"},
    {64, "62 f5 7c 48 58 c1", OTHER, 0, "vaddph, map 5"},
    {64, "62 f6 7d 48 98 c1", OTHER, 0, "vfmadd132ph, map 6"},
    {64, "62 f4 7c 18 81 c1 01 02 03 04", OTHER, 0, "APX add imm32"},
    {64, "62 f4 7d 18 81 c1 01 02", OTHER, 0, "APX add imm16"},
    {64, "62 f4 7c 08 f6 c1 01", OTHER, 0, "APX ctest imm8"},
    {64, "62 f4 7c 18 ff f1", OTHER, 0, "APX push2"},
    {64, "8f e8 78 c2 c1 01", OTHER, 0, "XOP vprotd"},
    {64, "8f e9 78 80 c1", OTHER, 0, "XOP vfrczps"},
    {64, "8f ea 78 10 c1 01 02 03 04", OTHER, 0, "XOP bextr"},
    {64, "8f 00", OTHER, 0, "pop [rax]"},
    {64, "d5 10 01 c0", OTHER, 0, "REX2 add"},
    {64, "d5 18 b8 01 02 03 04 05 06 07 08", OTHER, 0, "REX2.W mov"},
    {64, "d5 90 af c0", OTHER, 0, "REX2 imul, map 1"},
    {64, "66 66 66 66 66 66 2e 0f 1f 84 00 00 00 00 00", OTHER, 0, "15 bytes"},
    {64, "0f 01 ca", OTHER, 0, "clac"},
    {64, "0f ae 20", OTHER, 0, "xsave"},
    {64, "f3 48 0f ae e0", PTEDGE_CLASS_PTWRITE, 0, "ptwrite"},
    {64, "74 fe", COND, AT, "je"},
    {64, "0f 85 00 01 00 00", COND, AT + 0x106, "jne near"},
    {64, "e2 10", COND, AT + 0x12, "loop"},
    {64, "67 e3 10", COND, AT + 0x13, "jecxz"},
    {64, "e9 00 00 ff ff", JUMP, AT + 5 - UINT64_C(0x10000), "jmp wraps at 64 bits"},
    {64, "66 e8 00 01 00 00", CALL, AT + 0x106, "66 does not shorten a call"},
    {64, "f2 eb 00", JUMP, AT + 3, "bnd jmp"},
    {64, "3e ff e0", JUMP, 0, "notrack jmp rax"},
    {64, "d5 10 ff d0", CALL, 0, "call r16"},
    {64, "d5 00 a1 01 02 03 04 05 06 07 08", JUMP, 0, "jmpabs"},
    {64, "f3 c3", RET, 0, "rep ret"},
    {64, "c2 08 00", RET, 0, "ret 8"},
    {64, "ff 28", FAR_JUMP, 0, "jmp far"},
    {64, "ff 18", FAR_CALL, 0, "call far"},
    {64, "0f 05", FAR_CALL, 0, "syscall"},
    {64, "cc", FAR_CALL, 0, "int3"},
    {64, "0f 01 c1", FAR_CALL, 0, "vmcall"},
    {64, "0f 01 c3", FAR_RET, 0, "vmresume"},
    {64, "48 cf", FAR_RET, 0, "iretq"},
    {64, "48 0f 07", FAR_RET, 0, "sysretq"},
    {64, "f3 0f 01 ec", FAR_RET, 0, "uiret"},
    {64, "f2 0f 01 ca", FAR_RET, 0, "erets"},
    {64, "f3 0f 01 ca", FAR_RET, 0, "eretu"},
    {32, "48", OTHER, 0, "dec eax"},
    {32, "c5 00", OTHER, 0, "lds"},
    {32, "62 40 01", OTHER, 0, "bound"},
    {32, "c5 f8 77", OTHER, 0, "vzeroupper"},
    {32, "d5 0a", OTHER, 0, "aad"},
    {32, "67 8b 06 01 02", OTHER, 0, "67 gives 16-bit addresses"},
    {32, "e9 00 00 ff ff", JUMP, 0xffff1005, "jmp wraps at 32 bits"},
    {32, "66 e8 00 01", CALL, AT + 0x104, "call rel16"},
    {32, "9a 01 02 03 04 05 06", FAR_CALL, 0, "call ptr16:32"},
    {32, "cd 80", FAR_CALL, 0, "int 0x80"},
    {16, "b8 01 02", OTHER, 0, "mov ax"},
    {16, "66 b8 01 02 03 04", OTHER, 0, "mov eax"},
    {16, "8b 84 01 02", OTHER, 0, "no SIB"},
    {16, "67 8b 04 24", OTHER, 0, "SIB after 67"},
    {16, "0f 84 fc ff", COND, AT, "je rel16"},
    {16, "ea 01 02 03 04", FAR_JUMP, 0, "jmp ptr16:16"},
};

static size_t parse_hex(const char *hex, uint8_t *bytes)
{
    size_t size = 0;
    for (char *end; *hex; hex = end)
        bytes[size++] = (uint8_t)strtoul(hex, &end, 16);
    return size;
}

static enum ptedge_mode mode_of(int bits)
{
    return bits == 64 ? PTEDGE_MODE_64 : bits == 32 ? PTEDGE_MODE_32 : PTEDGE_MODE_16;
}

static void decodes_each_case_and_asks_for_more_when_cut(void **state)
{
    (void)state;
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        uint8_t bytes[64];
        memset(bytes, 0xff, sizeof bytes);
        size_t size = parse_hex(cases[i].hex, bytes);
        for (size_t given = 0; given <= sizeof bytes; given++) {
            struct x86_instruction got;
            enum ptedge_status status = x86_decode(bytes, given, AT, mode_of(cases[i].bits), &got);
            bool right = given < size ? status == PTEDGE_END
                                      : status == PTEDGE_OK && got.size == size &&
                                            got.kind == cases[i].kind && !got.writes_cr3 &&
                                            got.direct == (cases[i].target != 0) &&
                                            got.target == cases[i].target;
            if (!right)
                fail_msg("%s, given %zu bytes", cases[i].text, given);
        }
    }
}

static void refuses_what_is_no_instruction(void **state)
{
    static const char *const invalid[] = {
        "06",
        "9a",
        "ce",
        "0f 04",
        "d5 00 74",
        "d5 80 84",
        "d5 00 66",
        "c4 e0 78 00",
        "66 66 66 66 66 66 66 66 66 66 66 66 66 66 66",
        "66 66 66 66 66 66 66 2e 0f 1f 84 00 00 00 00 00",
    };
    (void)state;
    for (size_t i = 0; i < sizeof invalid / sizeof *invalid; i++) {
        uint8_t bytes[32];
        struct x86_instruction got;
        if (x86_decode(bytes, parse_hex(invalid[i], bytes), AT, PTEDGE_MODE_64, &got) !=
            PTEDGE_ERROR_INSTRUCTION)
            fail_msg("%s", invalid[i]);
    }
}

static bool writes_cr3(const char *hex)
{
    uint8_t bytes[16];
    struct x86_instruction got;
    assert_int_equal(x86_decode(bytes, parse_hex(hex, bytes), AT, PTEDGE_MODE_64, &got), PTEDGE_OK);
    return got.writes_cr3;
}

static void tells_cr3_from_other_registers(void **state)
{
    (void)state;
    assert_true(writes_cr3("0f 22 d8"));
    assert_true(writes_cr3("41 0f 22 d8"));
    assert_false(writes_cr3("44 0f 22 d8"));
    assert_false(writes_cr3("0f 22 c0"));
    assert_false(writes_cr3("0f 20 d8"));
}

/* The buffer is exactly the lookahead, so the sanitizers see any read past it. */
static void stays_in_bounds_after_any_prefixes(void **state)
{
    enum {
        SIZE = 32
    };
    uint8_t *bytes = malloc(SIZE);
    (void)state;
    for (size_t prefixes = 0; prefixes < 20; prefixes++) {
        for (unsigned pair = 0; pair < 0x10000; pair++) {
            struct x86_instruction got;
            memset(bytes, 0x84, SIZE);
            memset(bytes, 0x2e, prefixes);
            bytes[prefixes] = (uint8_t)(pair >> 8);
            bytes[prefixes + 1] = (uint8_t)pair;
            if (x86_decode(bytes, SIZE, AT, PTEDGE_MODE_64, &got) == PTEDGE_OK)
                assert_in_range(got.size, prefixes + 1, PTEDGE_INSTRUCTION_MAX_SIZE);
        }
    }
    free(bytes);
}

static void skips_only_what_the_decoder_finds_plain(void **state)
{
    unsigned short seed[3] = {1, 2, 3};
    uint8_t bytes[48];
    unsigned skipped = 0;
    (void)state;
    for (unsigned start = 0; start < 1U << 22; start++) {
        for (size_t i = 0; i < sizeof bytes; i += 2) {
            uint16_t pair = (uint16_t)(i ? nrand48(seed) : start);
            memcpy(bytes + i, &pair, sizeof pair);
        }
        struct x86_stretch plain = x86_skip_plain(bytes, sizeof bytes);
        struct x86_instruction got = {0};
        size_t size = 0;
        for (unsigned i = 0; i < plain.count; i++, size += got.size)
            assert_true(x86_decode(bytes + size, sizeof bytes - size, AT, PTEDGE_MODE_64, &got) ==
                            PTEDGE_OK &&
                        got.kind == OTHER && !got.writes_cr3 && !got.loads_vmcs && !got.enters_vm);
        assert_true(plain.size == size && (!size || plain.last_size == got.size));
        skipped += plain.count;
    }
    assert_true(skipped > 1U << 20);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(decodes_each_case_and_asks_for_more_when_cut),
        cmocka_unit_test(refuses_what_is_no_instruction),
        cmocka_unit_test(tells_cr3_from_other_registers),
        cmocka_unit_test(skips_only_what_the_decoder_finds_plain),
        cmocka_unit_test(stays_in_bounds_after_any_prefixes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
