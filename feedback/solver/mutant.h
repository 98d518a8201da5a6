/* An input that is being changed. */
#ifndef FEEDBACK_SOLVER_MUTANT_H
#define FEEDBACK_SOLVER_MUTANT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* As AFL++'s own limit. */
#define LARGEST_MUTANT ((size_t)1 << 20)

struct mutant {
    size_t size;
    uint8_t bytes[LARGEST_MUTANT];
};

/* Takes as much as fits. */
void mutant_set(struct mutant *mutant, const void *bytes, size_t size);

/* Puts `size` bytes in place of `removed` at an offset, which zeros lead up to if it is past the
 * end. With no `bytes`, the new ones are left unset. False, and no change, if it would not fit. */
bool mutant_splice(struct mutant *mutant, size_t offset, size_t removed, const void *bytes,
                   size_t size);

/* A number of up to 8 bytes. Those past the end count as zeros. */
uint64_t mutant_number(const struct mutant *mutant, size_t offset, size_t size, bool is_big_endian);
bool mutant_put_number(struct mutant *mutant, size_t offset, size_t size, bool is_big_endian,
                       uint64_t number);

/* From 0 to `bound` less one. `state` may start with any value. */
uint32_t random_below(uint64_t *state, size_t bound);

/* Another byte, but a digit for a digit and a letter for a letter, so that text keeps its shape. */
uint8_t byte_like(uint8_t byte, uint64_t *random);

/* Makes a few random changes, most of which move no byte. */
void mutant_havoc(struct mutant *mutant, uint64_t *random);

#endif
