/* A PSB+, or an interrupt that comes back to where it left, changes nothing about the path, but it
 * falls anywhere and would end any match. So the memo's copy leaves it out (elision.c), and keeps a
 * checkpoint: the place where it was, and what must be true there for the engine to have accepted
 * it. */
#ifndef LIBDECODE_COVERAGE_CHECKPOINTS_H
#define LIBDECODE_COVERAGE_CHECKPOINTS_H

#include "libdecode/coverage/phrases.h"

struct checkpoint {
    uint32_t offset;           /* in the copy, of the packet that has the next bit or address */
    uint8_t bits;              /* of that packet, that came before */
    bool has_ip;               /* tracing was on */
    bool is_psb, is_interrupt; /* perhaps both */
    uint64_t ip;
    struct ptedge_space space; /* as far as it was given */

    /* The scan says which phrase has that packet. */
    uint32_t phrase;      /* 0 if none does */
    uint32_t inside;      /* the packet's offset in it */
    uint32_t mark, index; /* on the trail, and among that mark's phrases */

    uint32_t link; /* the number of the phrase's links that came before */
};

struct tally;

/* Checks them all, and then does to the counts and the return stack what the engine would have
 * done. False, with nothing done, if one may not hold. The phrases must all be regular. */
bool checkpoints_apply(struct checkpoint *points, size_t count, struct tally *tally,
                       struct walk *walk);

#endif
