/* What Intel PT offers this user now. */
#ifndef HARNESS_HARDWARE_PROBE_H
#define HARNESS_HARDWARE_PROBE_H

#include "harness/hardware/filters.h"

struct hardware_limits {
    unsigned filters;
    enum filter_support filter_support;
    size_t ring_size;
};

/* Opens the events on this process, with a ring of at most `largest_ring` bytes, and closes them.
 */
bool hardware_probe(size_t largest_ring, struct hardware_limits *limits, struct error *why);

#endif
