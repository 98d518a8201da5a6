/* What the kernel and the CPU say of Intel PT, and why they refuse it. */
#ifndef HARNESS_HARDWARE_PMU_H
#define HARNESS_HARDWARE_PMU_H

#include "harness/target.h"

struct pmu {
    uint32_t type;   /* for perf_event_attr */
    uint64_t config; /* likewise: branches, with no timing and no return compression */
    unsigned filters;
    uint32_t errata;
};

/* False, with the cause, if the kernel offers no PT. */
bool pmu_find(struct pmu *pmu, struct error *why);

/* The sysctl kernel.NAME, or 0. */
long pmu_setting(const char *name);

/* Says what it means that perf_event_open failed with this errno. Returns false. */
bool pmu_explain_refusal(int failure, struct error *error);

#endif
