/* The x87, SSE, AVX, AVX-512 and AMX registers, and the rights to protection keys. The runtime
 * leaves them alone, but for signal frames and snapshots. */
#ifndef HARNESS_RUNTIME_VECTOR_STATE_H
#define HARNESS_RUNTIME_VECTOR_STATE_H

#include <stdbool.h>
#include <stdint.h>

#define LARGEST_VECTOR_STATE 11008

void vector_state_open(void);

/* The kernel has allowed the process AMX's tiles. False if it had them before. */
bool vector_state_add_tiles(void);

/* Gives access to the memory of every protection key, until a state is loaded. */
void vector_state_open_keys(void);

/* As it lies in a signal frame, aligned to 64 bytes. */
extern uint32_t vector_state_size;

void vector_state_save(uint8_t *state);

/* The guest may have edited it, so it is mended first. */
void vector_state_load(uint8_t *state);

/* As a signal handler finds it. */
void vector_state_reset(void);

#endif
