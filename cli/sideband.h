/* The --pevent files of a raw trace, merged by time. With none, every call does nothing. */
#ifndef CLI_SIDEBAND_H
#define CLI_SIDEBAND_H

#include "cli/decode_options.h"

/* What an event of the flow says of where the CPU is. A process switch waits for the kernel. */
enum sideband_place {
    SIDEBAND_UNKNOWN, /* any event that has no address */
    /* The CPU goes on at `address`: where tracing starts, where a disable or an interrupt went, or
     * the address of any other event that has one (overflow, mode, tick, ...). */
    SIDEBAND_AT,
    SIDEBAND_LEFT,      /* a disable with no target */
    SIDEBAND_LEFT_FROM, /* an asynchronous disable with no target, at `address` */
    SIDEBAND_IN_KERNEL, /* a paging event with no address */
};

struct sideband;

/* Returns NULL after saying why. The options must outlive it. */
struct sideband *sideband_open(const struct decode_options *options);

/* Frees the images too, so free the decoder first. Takes NULL. */
void sideband_close(struct sideband *sideband);

/* Prints the records up to a time; UINT64_MAX prints all that are left. */
void sideband_print_until(struct sideband *sideband, uint64_t tsc);

/* Call this after printing each event, with its time, also a relative one. It prints and applies
 * the records up to then, which may change the image in use. Returns the image to decode with from
 * here on, or NULL to keep the current one. */
ptedge_image *sideband_event(struct sideband *sideband, uint64_t tsc, enum sideband_place place,
                             uint64_t address);

#endif
