/* Translations outlive the process that made them, as it writes down each way that it had to look
 * up, and the fork server then takes the same ways. All of this needs the lock. */
#ifndef HARNESS_RUNTIME_LESSONS_H
#define HARNESS_RUNTIME_LESSONS_H

#include "harness/runtime/lookup.h"

/* The way must be as it was before it was looked up. */
void lessons_record(uint64_t address, const struct way *way);

/* Skips those of earlier fork servers. */
void lessons_skip(void);

void lessons_learn(void);

#endif
