/* What has been taken out of the kernel's rings and is not yet decoded. Copying is quick, so the
 * rings stay empty however slow the decoder is. */
#ifndef HARNESS_HARDWARE_BACKLOG_H
#define HARNESS_HARDWARE_BACKLOG_H

#include "base/array.h"
#include "harness/hardware/ring.h"

#include <sys/types.h>

enum backlog_kind {
    BACKLOG_TRACE,        /* a piece of what the task of `pid` wrote */
    BACKLOG_RECORD,       /* a struct record of a mapping or a process */
    BACKLOG_STRAY_TRACE,  /* was dropped here, as no record said whose it is */
    BACKLOG_OVERFLOW,     /* the ring of trace was full here */
    BACKLOG_HYPERVISOR,   /* kept the CPU from tracing here */
    BACKLOG_LOST_RECORDS, /* the ring of records was full before here */
};

struct backlog_entry {
    enum backlog_kind kind;
    pid_t pid;
    uint64_t position; /* among the records */
    size_t size;
    uint8_t bytes[];
};

/* All zero is empty. */
struct backlog {
    ARRAY(uint64_t) words;
    uint32_t taken;
    bool out_of_memory; /* so entries are missing */
};

/* Empties the rings of all that the kernel has published. Returns the bytes of trace, and sets
 * `ticked` if the brake's timer may have fired. */
size_t backlog_fill(struct backlog *backlog, struct ring *ring, bool *ticked);

/* The oldest entry, which lasts until the next call of either function. NULL if there is none. */
const struct backlog_entry *backlog_take(struct backlog *backlog);

/* True if it should not be filled again before it has been empty. */
bool backlog_is_high(const struct backlog *backlog);

#endif
