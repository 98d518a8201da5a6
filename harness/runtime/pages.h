/* Puts back the pages that runs write.
 *
 * A worker is a fork, so each page is shared with the fork server until it is first written. The
 * kernel's page map shows that, and the count of page faults shows when it is worth reading. A page
 * that was written once is put back after every run, so that a warm worker has no faults at all.
 */
#ifndef HARNESS_RUNTIME_PAGES_H
#define HARNESS_RUNTIME_PAGES_H

#include "harness/runtime/kernel.h"

#include <sys/resource.h>

/* In the fork server: copies the mappings that are MAPPING_SAVED. False if they are too large. */
bool pages_save(void);

/* In the fork server: a range that is all zero at the start of each run. */
void pages_watch_zero(uint64_t start, uint64_t end);

/* In a worker. */
bool pages_open(void);

/* Learns which pages have been written. It may fill `usage`, unless that is NULL. */
void pages_look(struct rusage *usage);

/* The next look reads the page map, though there was no fault. */
void pages_distrust_faults(void);

/* After a look: each puts the written pages back. They must be writable. */
void pages_restore_saved(void);
void pages_restore_zero(uint64_t start, uint64_t end);

/* After all are put back. False if a new worker would have far fewer pages to put back. */
bool pages_end_run(void);

/* Copies anonymous memory to fresh memory, but for the pages that were never touched. */
void pages_copy_used(uint64_t to, uint64_t from, uint64_t size);

#endif
