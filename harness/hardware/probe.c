#include "harness/hardware/probe.h"

#include "harness/hardware/events.h"

#include <sched.h>

bool hardware_probe(size_t largest_ring, struct hardware_limits *limits, struct error *why)
{
    struct pmu pmu;
    struct events events;
    if (!pmu_find(&pmu, why))
        return false;
    bool opened = events_open(&events, &pmu, 0, sched_getcpu(), largest_ring, why);
    if (opened)
        *limits = (struct hardware_limits){pmu.filters, filters_try(pmu.filters, events.trace),
                                           events.ring.trace_size};
    events_close(&events);
    return opened;
}
