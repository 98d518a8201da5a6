#include "harness/hardware/pmu.h"

#include "harness/source.h"

#include <cpuid.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define PMU_FOLDER "/sys/bus/event_source/devices/intel_pt/"
#define CONFIG_NO_RETURN_COMPRESSION (UINT64_C(1) << 11)
#define CONFIG_PSB_PERIOD_SHIFT 24
#define WANTED_PSB_PERIOD 3 /* about 16 KiB */
#define CPUID_1_HYPERVISOR (1u << 31)
#define CPUID_7_PT (1u << 25)

struct cpuid {
    unsigned eax, ebx, ecx, edx;
};

static struct cpuid ask_cpu(unsigned leaf)
{
    struct cpuid answer = {0};
    __get_cpuid_count(leaf, 0, &answer.eax, &answer.ebx, &answer.ecx, &answer.edx);
    return answer;
}

/* The number in a file, or 0. */
static long read_number(const char *path, int base)
{
    char text[32];
    FILE *file = fopen(path, "re");
    if (!file)
        return 0;
    long number = fgets(text, sizeof text, file) ? strtol(text, NULL, base) : 0;
    fclose(file);
    return number;
}

long pmu_setting(const char *name)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/sys/kernel/%s", name);
    return read_number(path, 10);
}

static uint32_t own_errata(void)
{
    unsigned signature = ask_cpu(1).eax;
    unsigned family = (signature >> 8 & 0xf) + (signature >> 20 & 0xff);
    unsigned model = (signature >> 4 & 0xf) | (signature >> 12 & 0xf0);
    return ptedge_cpu_errata(family, model, signature & 0xf);
}

static uint64_t psb_period(void)
{
    long offered = read_number(PMU_FOLDER "caps/psb_cyc", 16)
                       ? read_number(PMU_FOLDER "caps/psb_periods", 16)
                       : 0;
    unsigned period = WANTED_PSB_PERIOD;
    while (period && !(offered >> period & 1))
        period--;
    return period;
}

static bool explain_absence(struct error *why)
{
    const char *cause = "this CPU is too old for it; it came with Broadwell";
    if (ask_cpu(7).ebx & CPUID_7_PT)
        cause = "the CPU has it, but " PMU_FOLDER " is missing; mount /sys, or boot a kernel "
                "with CONFIG_PERF_EVENTS and CONFIG_CPU_SUP_INTEL";
    else if (ask_cpu(0).ebx != signature_INTEL_ebx)
        cause = "this is not an Intel CPU";
    else if (ask_cpu(1).ecx & CPUID_1_HYPERVISOR)
        cause = "this is a virtual machine, and its hypervisor hides it";
    return error_set(why, "no Intel PT: %s", cause);
}

bool pmu_find(struct pmu *pmu, struct error *why)
{
    long type = read_number(PMU_FOLDER "type", 10);
    if (type <= 0)
        return explain_absence(why);
    unsigned filters = (unsigned)read_number(PMU_FOLDER "nr_addr_filters", 10);
    *pmu = (struct pmu){
        .type = (uint32_t)type,
        .config = CONFIG_NO_RETURN_COMPRESSION | psb_period() << CONFIG_PSB_PERIOD_SHIFT,
        .filters = filters < PTEDGE_FILTERS ? filters : PTEDGE_FILTERS,
        .errata = own_errata(),
    };
    return true;
}

bool pmu_explain_refusal(int failure, struct error *error)
{
    long paranoia = pmu_setting("perf_event_paranoid");
    bool forbidden = failure == EACCES || failure == EPERM || failure == ENOSYS;
    if (forbidden && paranoia > 2)
        return error_set(error,
                         "Intel PT is forbidden, as kernel.perf_event_paranoid is %ld; allow it "
                         "with 'sudo sysctl kernel.perf_event_paranoid=2'",
                         paranoia);
    if (forbidden)
        return error_set(error,
                         "Intel PT is forbidden by a container or a security module "
                         "(perf_event_open: %s); for Docker, run with '--cap-add PERFMON'",
                         strerror(failure));
    if (failure == EBUSY)
        return error_set(error, "Intel PT is busy; end the 'perf record' that traces whole CPUs "
                                "or this process, or that uses LBR or BTS");
    return error_set(error, "cannot open Intel PT: perf_event_open: %s", strerror(failure));
}
