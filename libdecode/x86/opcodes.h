/* The opcode maps of Intel's manual, volume 2, appendix A, reduced to what decides a length. */
#ifndef LIBDECODE_X86_OPCODES_H
#define LIBDECODE_X86_OPCODES_H

#include <stdint.h>

/* An opcode's form is one immediate and any of the flags. */
enum {
    NO, /* no immediate */
    IB, /* a byte */
    IW, /* a word */
    IZ, /* the operand size, but at most 4 bytes */
    IV, /* the operand size */
    IA, /* the address size */
    IE, /* a word and a byte */
    IP, /* a far pointer */
    ID, /* 4 bytes */
    FORM_IMMEDIATE = 0x0f,

    FORM_MODRM = 0x10,
    FORM_SPECIAL = 0x20, /* it may branch, or its form depends on more than the opcode */
    FORM_NOT_64 = 0x40,
    FORM_INVALID = 0x80,
};

/* Short names, to keep the maps square: M has a ModRM, S is special, L is for legacy modes only. */
enum {
    MM = FORM_MODRM,
    MB = FORM_MODRM | IB,
    MZ = FORM_MODRM | IZ,
    SS = FORM_SPECIAL,
    SB = FORM_SPECIAL | IB,
    SW = FORM_SPECIAL | IW,
    SZ = FORM_SPECIAL | IZ,
    SM = FORM_SPECIAL | FORM_MODRM,
    LL = FORM_NOT_64,
    LB = FORM_NOT_64 | IB,
    LM = FORM_NOT_64 | FORM_MODRM,
    LG = FORM_NOT_64 | FORM_MODRM | IB,
    LS = FORM_NOT_64 | FORM_SPECIAL,
    LP = FORM_NOT_64 | FORM_SPECIAL | IP,
    XX = FORM_INVALID, /* undefined, a prefix or an escape */
};

/* What a byte is if it comes before the opcode. */
enum lead {
    LEAD_OPCODE,
    LEAD_IGNORED, /* a segment or LOCK */
    LEAD_OPERAND_SIZE,
    LEAD_ADDRESS_SIZE,
    LEAD_REPEAT,
    LEAD_REX,
    LEAD_ESCAPE, /* 0F, or perhaps VEX, EVEX, XOP or REX2 */
};

/* clang-format off */
static const uint8_t leads[256] = {
    [0x26] = LEAD_IGNORED, [0x2e] = LEAD_IGNORED, [0x36] = LEAD_IGNORED, [0x3e] = LEAD_IGNORED,
    [0x64] = LEAD_IGNORED, [0x65] = LEAD_IGNORED, [0xf0] = LEAD_IGNORED,
    [0x66] = LEAD_OPERAND_SIZE, [0x67] = LEAD_ADDRESS_SIZE,
    [0xf2] = LEAD_REPEAT, [0xf3] = LEAD_REPEAT,
    [0x40] = LEAD_REX, LEAD_REX, LEAD_REX, LEAD_REX, LEAD_REX, LEAD_REX, LEAD_REX, LEAD_REX,
             LEAD_REX, LEAD_REX, LEAD_REX, LEAD_REX, LEAD_REX, LEAD_REX, LEAD_REX, LEAD_REX,
    [0x0f] = LEAD_ESCAPE, [0x62] = LEAD_ESCAPE, [0x8f] = LEAD_ESCAPE,
    [0xc4] = LEAD_ESCAPE, [0xc5] = LEAD_ESCAPE, [0xd5] = LEAD_ESCAPE,
};

static const uint8_t one_byte_forms[256] = {
/*       0   1   2   3   4   5   6   7   8   9   a   b   c   d   e   f */
/* 0 */ MM, MM, MM, MM, IB, IZ, LL, LL, MM, MM, MM, MM, IB, IZ, LL, XX,
/* 1 */ MM, MM, MM, MM, IB, IZ, LL, LL, MM, MM, MM, MM, IB, IZ, LL, LL,
/* 2 */ MM, MM, MM, MM, IB, IZ, XX, LL, MM, MM, MM, MM, IB, IZ, XX, LL,
/* 3 */ MM, MM, MM, MM, IB, IZ, XX, LL, MM, MM, MM, MM, IB, IZ, XX, LL,
/* 4 */ LL, LL, LL, LL, LL, LL, LL, LL, LL, LL, LL, LL, LL, LL, LL, LL,
/* 5 */ NO, NO, NO, NO, NO, NO, NO, NO, NO, NO, NO, NO, NO, NO, NO, NO,
/* 6 */ LL, LL, LM, MM, XX, XX, XX, XX, IZ, MZ, IB, MB, NO, NO, NO, NO,
/* 7 */ SB, SB, SB, SB, SB, SB, SB, SB, SB, SB, SB, SB, SB, SB, SB, SB,
/* 8 */ MB, MZ, LG, MB, MM, MM, MM, MM, MM, MM, MM, MM, MM, MM, MM, MM,
/* 9 */ NO, NO, NO, NO, NO, NO, NO, NO, NO, NO, LP, NO, NO, NO, NO, NO,
/* a */ IA, IA, IA, IA, NO, NO, NO, NO, IB, IZ, NO, NO, NO, NO, NO, NO,
/* b */ IB, IB, IB, IB, IB, IB, IB, IB, IV, IV, IV, IV, IV, IV, IV, IV,
/* c */ MB, MB, SW, SS, LM, LM, MB, MZ, IE, NO, SW, SS, SS, SB, LS, SS,
/* d */ MM, MM, MM, MM, LB, LB, LL, NO, MM, MM, MM, MM, MM, MM, MM, MM,
/* e */ SB, SB, SB, SB, IB, IB, IB, IB, SZ, SZ, LP, SB, NO, NO, NO, NO,
/* f */ XX, SS, XX, XX, NO, NO, SM, SM, NO, NO, NO, NO, NO, NO, MM, SM,
};

static const uint8_t two_byte_forms[256] = {
/*       0   1   2   3   4   5   6   7   8   9   a   b   c   d   e   f */
/* 0 */ MM, SM, MM, MM, XX, SS, NO, SS, NO, NO, XX, NO, XX, MM, NO, MB,
/* 1 */ MM, MM, MM, MM, MM, MM, MM, MM, MM, MM, MM, MM, MM, MM, MM, MM,
/* 2 */ IB, IB, SB, IB, XX, XX, XX, XX, MM, MM, MM, MM, MM, MM, MM, MM, /* MOV CR ignores mod */
/* 3 */ NO, NO, NO, NO, SS, SS, XX, NO, XX, XX, XX, XX, XX, XX, XX, XX,
/* 4 */ MM, MM, MM, MM, MM, MM, MM, MM, MM, MM, MM, MM, MM, MM, MM, MM,
/* 5 */ MM, MM, MM, MM, MM, MM, MM, MM, MM, MM, MM, MM, MM, MM, MM, MM,
/* 6 */ MM, MM, MM, MM, MM, MM, MM, MM, MM, MM, MM, MM, MM, MM, MM, MM,
/* 7 */ MB, MB, MB, MB, MM, MM, MM, NO, SM, MM, XX, XX, MM, MM, MM, MM,
/* 8 */ SZ, SZ, SZ, SZ, SZ, SZ, SZ, SZ, SZ, SZ, SZ, SZ, SZ, SZ, SZ, SZ,
/* 9 */ MM, MM, MM, MM, MM, MM, MM, MM, MM, MM, MM, MM, MM, MM, MM, MM,
/* a */ NO, NO, NO, MM, MB, MM, MM, MM, NO, NO, NO, MM, MB, MM, SM, MM,
/* b */ MM, MM, MM, MM, MM, MM, MM, MM, MM, MM, MB, MM, MM, MM, MM, MM,
/* c */ MM, MM, MB, MM, MB, MB, MB, SM, NO, NO, NO, NO, NO, NO, NO, NO,
/* d */ MM, MM, MM, MM, MM, MM, MM, MM, MM, MM, MM, MM, MM, MM, MM, MM,
/* e */ MM, MM, MM, MM, MM, MM, MM, MM, MM, MM, MM, MM, MM, MM, MM, MM,
/* f */ MM, MM, MM, MM, MM, MM, MM, MM, MM, MM, MM, MM, MM, MM, MM, MM,
};

/* EVEX map 4 holds APX's versions of legacy instructions; these have immediates. */
static const uint8_t apx_immediates[256] = {
    [0x24] = IB, [0x2c] = IB, [0x69] = IZ, [0x6b] = IB, [0x80] = IB, [0x81] = IZ, [0x83] = IB,
    [0xc0] = IB, [0xc1] = IB,
};

enum width { WIDTH_16, WIDTH_32, WIDTH_64 };

/* By operand size; IA goes by the address size. */
static const uint8_t immediate_sizes[3][FORM_IMMEDIATE + 1] = {
/*               NO IB IW IZ IV IA IE IP ID */
    [WIDTH_16] = {0, 1, 2, 2, 2, 2, 3, 4, 4},
    [WIDTH_32] = {0, 1, 2, 4, 4, 4, 3, 6, 4},
    [WIDTH_64] = {0, 1, 2, 4, 8, 8, 3, 6, 4},
};

/* The size of a ModRM with its SIB and displacement, by address size, mod and rm. */
static const uint8_t modrm_sizes[2][4][8] = {
    [WIDTH_16] = {{1, 1, 1, 1, 1, 1, 3, 1}, {2, 2, 2, 2, 2, 2, 2, 2},
                  {3, 3, 3, 3, 3, 3, 3, 3}, {1, 1, 1, 1, 1, 1, 1, 1}},
    [WIDTH_32] = {{1, 1, 1, 1, 2, 5, 1, 1}, {2, 2, 2, 2, 3, 2, 2, 2},
                  {5, 5, 5, 5, 6, 5, 5, 5}, {1, 1, 1, 1, 1, 1, 1, 1}},
};
/* clang-format on */

#endif
