/* The hardware source's state. See docs/hardware.md. */
#ifndef HARNESS_HARDWARE_CAPTURE_H
#define HARNESS_HARDWARE_CAPTURE_H

#include "harness/hardware/backlog.h"
#include "harness/hardware/brake.h"
#include "harness/hardware/elision.h"
#include "harness/hardware/events.h"
#include "harness/hardware/family.h"
#include "harness/hardware/filters.h"
#include "harness/source.h"

struct capture {
    struct source source;
    struct source_host *host;
    struct keeper *keeper;
    struct source *runtime; /* answers the runtime of in_place_launcher; else NULL */
    bool single_run;
    struct pmu pmu;
    struct events events;
    int cpu_claim;
    struct filters filters;
    struct backlog backlog;
    struct brake brake;

    pid_t root;
    bool root_started;
    uint64_t split_from; /* the position among the records from which an execve ends a slice */
    struct family family;
    ARRAY(struct code_range) new_code; /* mapped since all trace was last read */

    struct target_stream stream;
    struct elision elision;
    bool start_up;     /* the root is on its way to the entry, and its trace does not count */
    bool needs_psb;    /* after a loss, as packets depend on those before */
    bool overflowed;   /* in this run; the kernel then turns the event off */
    bool out_of_touch; /* what we know of this root's processes or mappings may be wrong */
};

/* records.c */

/* Reports what the kernel has published so far, and some of what it publishes meanwhile. */
void capture_read(struct capture *capture);

/* Marks the run as lost, and tells the user why unless `notice` is NULL. */
void capture_lose(struct capture *capture, const char *notice);

/* Whether the root is on its way to the entry in the runtime, of which the kernel's records and
 * the trace tell nothing useful. */
static inline bool capture_is_translated(const struct capture *capture)
{
    return capture->runtime && capture->start_up;
}

/* At the entry, if start-up was translated or has lost records: learns the root's code anew. */
void capture_regain_touch(struct capture *capture);

#endif
