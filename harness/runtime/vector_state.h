/* The x87, SSE, AVX and AVX-512 registers. The runtime leaves them alone, but for signal frames and
 * snapshots. */
#ifndef HARNESS_RUNTIME_VECTOR_STATE_H
#define HARNESS_RUNTIME_VECTOR_STATE_H

#include <stdint.h>

void vector_state_open(void);

/* As it lies in a signal frame, aligned to 64 bytes. */
extern uint32_t vector_state_size;

void vector_state_save(uint8_t *state);

/* The guest may have edited it, so it is mended first. */
void vector_state_load(uint8_t *state);

/* As a signal handler finds it. */
void vector_state_reset(void);

#endif
