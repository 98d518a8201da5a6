/* The mappings of the snapshot. A run that unmaps or replaces one only moves it aside, so that it
 * can be moved back. All of this needs the lock. */
#ifndef HARNESS_RUNTIME_ORIGINALS_H
#define HARNESS_RUNTIME_ORIGINALS_H

#include "harness/runtime/address_space.h"

#include <sys/resource.h>

/* At the entry. */
void originals_save(void);

/* Whether the mapping has to be there again for the next run. */
bool is_original(const struct mapping *mapping);

/* Each takes an original mapping, and the system call that is about to change it. */

/* Leaves its addresses unmapped, and itself in the list. */
void original_move_aside(struct mapping *mapping, long number);

/* Puts memory of this run's own in its place: with the same bytes, or zeroed. */
void original_replace(struct mapping *mapping, bool with_bytes, long number);

void original_note_protection(const struct mapping *mapping, long number);

/* Unmaps a mapping of this run's own, and leaves it in the list. */
void release_mapping(const struct mapping *mapping);

/* Puts back the mappings and their pages, and gives the worker's usage. */
bool originals_restore(struct rusage *usage);

#endif
