/* The parts of the native source, on which another source may build. */
#ifndef HARNESS_NATIVE_NATIVE_H
#define HARNESS_NATIVE_NATIVE_H

#include "harness/source.h"

/* Has the root execute the runtime. `flags` are further ones of enum runtime_flag. */
bool runtime_prepare(struct root_command *command, unsigned flags, struct error *error);

/* Reads the runtime's streams, and answers its requests. */
struct source *runtime_reader_open(const struct source_setup *setup, struct error *error);

/* Of a source that runtime_reader_open gave. */
struct probe_memory *runtime_reader_probes(struct source *source);

#endif
