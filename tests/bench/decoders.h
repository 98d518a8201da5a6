/* The decoders that are timed, behind one interface. */
#ifndef TESTS_BENCH_DECODERS_H
#define TESTS_BENCH_DECODERS_H

#include "tests/bench/trace_set.h"

#define MAP_SIZE 65536

struct decoder {
    /* Each measurement has a process of its own, so nothing is ever closed. */
    void *(*open)(const struct trace_set *set);
    /* Decodes a whole trace; one that makes a map clears and fills it. False if it cannot. */
    bool (*decode)(void *handle, const struct trace *trace);
};

extern const struct decoder ptedge_map, ptedge_map_without_memo, ptedge_blocks, ptedge_instructions;
extern const struct decoder libipt_blocks, libipt_instructions, libxdc_map;

/* What libxdc_map opens. */
struct libxdc_handle {
    void *decoder;
    uint8_t *map;
};

/* Needed before libxdc_map is used. Exits with a message on error. */
void libxdc_load(const char *path);

#endif
