/* A folder of traces with their code; docs/performance.md describes it. */
#ifndef TESTS_BENCH_TRACE_SET_H
#define TESTS_BENCH_TRACE_SET_H

#include "ptedge.h"

#define PAGE_BYTES 4096
#define LIBXDC_END_MARK 0x55

struct trace {
    uint8_t *bytes; /* followed by the end mark that libxdc needs */
    size_t size;
};

struct trace_set {
    char *name, *folder;
    char **paths; /* of the traces */
    char *pages;  /* the prefix of the page dump */
    struct trace *traces;
    size_t trace_count, bytes;
    uint64_t filter[2];
    const uint64_t *page_addresses;
    const uint8_t *page_bytes;
    size_t page_count;
};

/* These exit with a message on error. */
struct trace read_file(const char *folder, const char *name);
struct trace_set trace_set_load_code(const char *folder);
struct trace_set trace_set_load(const char *folder);
ptedge_image *trace_set_image(const struct trace_set *set);

/* The number of pages from one on that follow each other in memory; 0 if it is not mapped. */
size_t trace_set_adjacent_pages(const struct trace_set *set, size_t page);

void *allocate(size_t size);
char *join_text(const char *first, const char *second);

#endif
