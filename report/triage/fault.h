/* What a faulting instruction was doing. */
#ifndef REPORT_TRIAGE_FAULT_H
#define REPORT_TRIAGE_FAULT_H

#include "report/triage/account.h"

/* Linux maps nothing below this. */
#define NULL_PAGE_END 0x10000

struct faulting_instruction {
    ptedge_image *image;
    uint64_t address; /* as it ran; 0 if unknown */
    unsigned bits;
};

/* Sets the account's `instruction`. */
void fault_describe(struct account *account, struct faulting_instruction instruction);

/* The kind of a crash by a fault. Sets the account's `instruction` and `address`. */
enum bug_kind fault_judge(struct account *account, struct faulting_instruction instruction,
                          const struct fault *fault, bool is_deep);

#endif
