/* Puts probes in translations, and takes their readings. See harness/probes.h. */
#ifndef HARNESS_RUNTIME_PROBING_H
#define HARNESS_RUNTIME_PROBING_H

#include "harness/runtime/cache.h"
#include "harness/runtime/instruction.h"

/* The number of the probe for an instruction of this block, or -1 if it has none. */
int32_t probe_for(const struct translated_block *block, const struct instruction *instruction);

/* A probe's code is these two around an exit, which is skipped if its budget is used up. The second
 * returns where the guest goes on after the exit. */
uint8_t *probe_begin(uint8_t **at, int32_t probe);
uint8_t *probe_end(uint8_t **at, uint8_t *begun);

void probe_take_reading(const struct guest *guest, int32_t probe);

#endif
