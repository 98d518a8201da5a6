/* What is known of the moment of a crash, besides its instruction. */
#ifndef HARNESS_COMMON_FAULT_H
#define HARNESS_COMMON_FAULT_H

#include <stdint.h>

enum fault_part {
    FAULT_CAUSE = 1 << 0, /* `code` and `address` */
    FAULT_PAGE_ERROR = 1 << 1,
    FAULT_REGISTERS = 1 << 2,
};

/* All zero if nothing is. It is sent word by word, and is the same in a 32-bit process. */
struct fault {
    uint64_t known;         /* of enum fault_part */
    uint64_t signal;        /* the first, where a handler has raised another; or 0 */
    uint64_t code, address; /* as siginfo_t has them */
    uint64_t page_error;    /* the CPU's, for a page fault */
    uint64_t handler;       /* the program's own that then ran, or 0 */
    uint64_t target;        /* of a branch that faulted as that is not canonical, or 0 */
    uint64_t registers[16]; /* as instructions number them */
};

#define FAULT_WORDS (sizeof(struct fault) / sizeof(uint64_t))
#define PAGE_FAULT_TRAP 14

#endif
