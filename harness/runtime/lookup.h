/* Finds the block for an address, or makes it. All of this needs the lock. */
#ifndef HARNESS_RUNTIME_LOOKUP_H
#define HARNESS_RUNTIME_LOOKUP_H

#include "harness/runtime/address_space.h"
#include "harness/runtime/cache.h"

/* How an address is reached. */
struct way {
    enum {
        WAY_FROM_UNTRACED, /* by an indirect branch; these two index a block's entries */
        WAY_FROM_TRACED,
        WAY_DIRECT,
        WAY_NONE, /* from the runtime, or by an exit that is gone */
    } kind;
    struct exit *exit; /* of a direct branch */
    uint32_t generation;
};

struct scope scope_of(const struct mapping *mapping);

/* NULL if the CPU could not fetch the instruction; `fault` is then the first byte that it lacks. */
struct translated_block *lookup_block(uint64_t address, struct way *way, uint64_t *fault);

/* Makes that way lead straight to the block that was looked up, where it can. */
void lookup_link(const struct way *way, struct translated_block *block);

#endif
