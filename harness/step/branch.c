#include "harness/step/branch.h"

#include <stdbool.h>
#include <string.h>

static bool is_prefix(uint8_t byte, unsigned bits)
{
    static const uint8_t legacy[] = {0x26, 0x2e, 0x36, 0x3e, 0x64, 0x65,
                                     0x66, 0x67, 0xf0, 0xf2, 0xf3};
    return memchr(legacy, byte, sizeof legacy) || (bits == 64 && byte >> 4 == 4);
}

static unsigned count_prefixes(const uint8_t code[BRANCH_BYTES], unsigned bits)
{
    unsigned prefixes = 0;
    while (prefixes < BRANCH_BYTES - 2 && is_prefix(code[prefixes], bits))
        prefixes++;
    return prefixes;
}

unsigned branch_bytes_read(const uint8_t code[BRANCH_BYTES], unsigned bits)
{
    return count_prefixes(code, bits) + 2;
}

struct branch branch_classify(const uint8_t code[BRANCH_BYTES], unsigned bits)
{
    unsigned prefixes = count_prefixes(code, bits);
    uint8_t opcode = code[prefixes], next = code[prefixes + 1];
    unsigned extension = next >> 3 & 7;

    if (opcode >> 4 == 7 || (opcode >= 0xe0 && opcode <= 0xe3))
        return (struct branch){BRANCH_CONDITIONAL, prefixes + 2};
    if (opcode == 0x0f && next >> 4 == 8)
        return (struct branch){BRANCH_CONDITIONAL, prefixes + 6};
    if (opcode == 0xcd || (opcode == 0x0f && (next == 0x05 || next == 0x34)))
        return (struct branch){BRANCH_KERNEL, prefixes + 2};
    switch (opcode) {
    case 0xcc:
        return (struct branch){BRANCH_KERNEL, prefixes + 1};
    case 0xe8:
    case 0xe9:
    case 0xeb:
        return (struct branch){BRANCH_DIRECT, 0};
    case 0x9a:
    case 0xc2:
    case 0xc3:
    case 0xca:
    case 0xcb:
    case 0xcf:
    case 0xea:
        return (struct branch){BRANCH_INDIRECT, 0};
    case 0xff:
        return (struct branch){extension >= 2 && extension <= 5 ? BRANCH_INDIRECT : BRANCH_NONE, 0};
    default:
        return (struct branch){BRANCH_NONE, 0};
    }
}
