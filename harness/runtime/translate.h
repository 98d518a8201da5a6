/* Makes a block. See cache.h. */
#ifndef HARNESS_RUNTIME_TRANSLATE_H
#define HARNESS_RUNTIME_TRANSLATE_H

#include "harness/runtime/cache.h"

/* The guest's code from the block's address on. */
struct window {
    size_t size;
    uint8_t bytes[LARGEST_BLOCK];
};

/* The window must hold the first instruction, or show that it is invalid. The block's code begins
 * at cache.hot. */
void translate(struct translated_block *block, const struct window *window);

/* Most branches are never taken, so the code for that is added when it is first needed. Returns
 * the exit that now leads to the target, or NULL if it is linked. */
struct exit *translate_taken_branch(struct exit *branch);

#endif
