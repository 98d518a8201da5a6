/* A place in the code, as the options name it: [MODULE:]SYMBOL or [MODULE:]ADDRESS. */
#ifndef HARNESS_PLACES_H
#define HARNESS_PLACES_H

#include "harness/program.h"

#define PLACE_SIZE TARGET_PLACE_SIZE

/* Gives "@ADDRESS" for a place in the program, and leaves one that a library may have as it is.
 * Errors name `option`. */
bool place_resolve(const struct program *program, const char *option, const char *place,
                   char resolved[PLACE_SIZE], struct error *error);

/* Where in this mapping a resolved place is, or 0. */
uint64_t place_address_in(const struct program *program, const char *resolved,
                          const struct target_mapping *mapping);

/* Names an address of this mapping as a place, by its symbol if it has one. */
void place_name(const struct program *program, const struct target_mapping *mapping,
                uint64_t address, char place[PLACE_SIZE]);

#endif
