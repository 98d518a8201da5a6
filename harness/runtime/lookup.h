/* Finds the block for an address, or makes it. All of this needs the lock. */
#ifndef HARNESS_RUNTIME_LOOKUP_H
#define HARNESS_RUNTIME_LOOKUP_H

#include "harness/runtime/cache.h"

/* How a block is reached, where that is not by a direct branch. The first two index its entries.
 * No block has such an address, so a lesson's source is either. */
enum way {
    WAY_FROM_UNTRACED,
    WAY_FROM_TRACED,
    WAY_OTHER,
};

/* NULL if the CPU could not fetch the instruction; `fault` is then the first byte that it lacks. */
struct block *lookup_block(uint64_t address, enum way way, uint64_t *fault);

/* Writes down that `block` was reached from the block at `source`, or in that way. */
void lessons_record(uint64_t source, const struct block *block);

/* Translates and links what other processes wrote down. Earlier lessons are skipped at first. */
void lessons_skip(void);
void lessons_learn(void);

#endif
