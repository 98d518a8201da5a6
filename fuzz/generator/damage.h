/* What happens to a trace on a bad disk, in a wrapped buffer, or in careless hands. */
#ifndef FUZZ_GENERATOR_DAMAGE_H
#define FUZZ_GENERATOR_DAMAGE_H

#include "fuzz/generator/stream.h"

#define MAX_DAMAGE_SIZE 256

/* Damages one place of a trace that is not empty. Returns how many bytes before it are intact. */
size_t damage(struct trace *trace, struct dice *dice);

#endif
