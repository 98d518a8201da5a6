/* What kind of branch an instruction is. This shares nothing with libdecode's decoder, which
 * single-stepping is there to check; the CPU itself says where each instruction ends. */
#ifndef HARNESS_STEP_BRANCH_H
#define HARNESS_STEP_BRANCH_H

#include <stdint.h>

#define BRANCH_BYTES 16

enum branch_kind {
    BRANCH_NONE,
    BRANCH_CONDITIONAL,
    BRANCH_DIRECT,
    BRANCH_INDIRECT, /* also returns and far transfers */
    BRANCH_KERNEL,   /* a system call or a software interrupt */
};

struct branch {
    enum branch_kind kind;
    unsigned size; /* of a conditional branch or an entry to the kernel; else 0 */
};

/* `bits` is 32 or 64. */
struct branch branch_classify(const uint8_t code[BRANCH_BYTES], unsigned bits);

/* How many of the bytes that looks at. */
unsigned branch_bytes_read(const uint8_t code[BRANCH_BYTES], unsigned bits);

#endif
