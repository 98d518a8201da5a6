/* Files as perf leaves them, around a generated program and its trace. */
#ifndef FUZZ_GENERATOR_RECORDING_H
#define FUZZ_GENERATOR_RECORDING_H

#include "fuzz/generator/packing.h"

#include <linux/perf_event.h>

#define RECORDING_SAMPLE_TYPE                                                                      \
    (PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER)

enum recording_style {
    RECORDING_PIPED = 1 << 0,
    RECORDING_PER_CPU = 1 << 1,
    RECORDING_SNAPSHOTS = 1 << 2,
    RECORDING_COMPRESSED = 1 << 3,
    RECORDING_STYLES = 1 << 4,    /* the number of combinations of those */
    RECORDING_GENERATED = 1 << 5, /* the code comes as bytes too, and an address filter covers it */
    RECORDING_SAMPLED = 1 << 6,   /* the trace is in AUX area samples */
};

/* The same program each time: one area of 64-bit code. */
void recorded_sample(struct sample *sample);

/* The first area as an ELF file with a build-id. */
struct trace recorded_elf(const struct sample *sample);

/* A perf.data in which a process maps that file from `path`, forks, and runs. */
struct trace recording_generate(const struct sample *sample, const struct packing *packing,
                                const char *path, unsigned style);

/* Its kernel records alone, as in a sideband file. */
struct trace recording_sideband(const struct sample *sample, const char *path);

#endif
