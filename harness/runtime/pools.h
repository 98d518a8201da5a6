/* Memory that runs ask for and that the worker keeps from one to the next, as page faults would
 * cost more than all else. What a run does not have mapped is protected, so that a stray access
 * faults as it does natively. All of this needs the lock. */
#ifndef HARNESS_RUNTIME_POOLS_H
#define HARNESS_RUNTIME_POOLS_H

#include "harness/runtime/address_space.h"

/* At the entry: one pool past the program break, and one for mmap. */
void pools_open(void);

/* The end of the pool that holds `address`, or 0. */
uint64_t pool_end(uint64_t address);

/* The start of the first pool above `address`, or UINT64_MAX. */
uint64_t pool_after(uint64_t address);

/* Where the pool for mmap has room, or 0. It depends on this run's calls alone. */
uint64_t pool_find_room(uint64_t size);

/* Whether a range is free for the guest, though the kernel sees a pool there. */
bool pool_has_room(uint64_t start, uint64_t end);

/* Makes a free range of a pool zeroed, writable memory. */
bool pool_take(uint64_t start, uint64_t end);

/* Takes back a mapping that lies in a pool. If pages are restored, pages_look must come first. */
void pool_release(const struct mapping *mapping);

#endif
