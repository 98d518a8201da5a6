/* Notes what the target does with its input, and where it is, for ptedge to advise the user. */
#ifndef HARNESS_RUNTIME_SIGHTINGS_H
#define HARNESS_RUNTIME_SIGHTINGS_H

#include "harness/runtime/cache.h"
#include "harness/runtime/watch.h"

void sightings_before_call(const struct thread *thread, long number, const uint64_t *arguments);
void sightings_after_call(const struct thread *thread);

/* For a block that is about to run for the first time. */
void sightings_note_block(const struct translated_block *block);

#endif
