#ifndef HARNESS_EMULATED_TRACE_READER_H
#define HARNESS_EMULATED_TRACE_READER_H

#include "harness/source.h"

/* Opens the source that reads what the plugin writes to trace_memory.h. */
struct source *trace_reader_open(const struct source_setup *setup, struct error *error);

#endif
