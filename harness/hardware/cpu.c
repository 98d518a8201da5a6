#include "harness/hardware/cpu.h"

#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/un.h>

#define MOST_CLAIMS_PER_CPU 16

/* From a list such as "0-3,8". Empty if there is no such file. */
static cpu_set_t read_cpus(const char *path)
{
    cpu_set_t cpus;
    CPU_ZERO(&cpus);
    FILE *file = fopen(path, "re");
    if (!file)
        return cpus;
    char *range = NULL, *end;
    for (size_t size; getdelim(&range, &size, ',', file) > 0;) {
        size_t first = strtoul(range, &end, 10);
        if (end == range)
            break;
        size_t last = *end == '-' ? strtoul(end + 1, NULL, 10) : first;
        for (size_t cpu = first; cpu <= last && cpu < CPU_SETSIZE; cpu++)
            CPU_SET(cpu, &cpus);
    }
    free(range);
    fclose(file);
    return cpus;
}

unsigned cpu_count(void)
{
    cpu_set_t online = read_cpus("/sys/devices/system/cpu/online");
    return CPU_COUNT(&online) ? (unsigned)CPU_COUNT(&online) : 1;
}

/* A name in the abstract socket namespace is a lock that needs no file and dies with its owner.
 * Nothing listens on it. */
static bool take_name(int claim, size_t cpu, unsigned rank)
{
    struct sockaddr_un name = {.sun_family = AF_UNIX};
    snprintf(name.sun_path + 1, sizeof name.sun_path - 1, "ptedge-cpu-%zu-%u", cpu, rank);
    return bind(claim, (struct sockaddr *)&name, sizeof name) == 0;
}

/* From the top, as AFL++ takes CPUs from the bottom. */
static int take_any(int claim, const cpu_set_t *cpus, unsigned rank)
{
    for (size_t cpu = CPU_SETSIZE; cpu-- > 0;)
        if (CPU_ISSET(cpu, cpus) && take_name(claim, cpu, rank))
            return (int)cpu;
    return -1;
}

int cpu_claim(int *claim)
{
    /* Only a CPU with two kinds of core has this file. */
    cpu_set_t allowed, fast = read_cpus("/sys/devices/cpu_core/cpus");
    CPU_ZERO(&allowed);
    sched_getaffinity(0, sizeof allowed, &allowed);
    CPU_AND(&fast, &fast, &allowed);
    *claim = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);

    for (unsigned rank = 0; *claim >= 0 && rank < MOST_CLAIMS_PER_CPU; rank++) {
        int cpu = take_any(*claim, &fast, rank);
        if (cpu >= 0 || (cpu = take_any(*claim, &allowed, rank)) >= 0)
            return cpu;
    }
    return sched_getcpu();
}

bool cpu_pin(pid_t pid, int cpu)
{
    cpu_set_t only;
    CPU_ZERO(&only);
    CPU_SET((size_t)cpu, &only);
    return sched_setaffinity(pid, sizeof only, &only) == 0;
}

bool cpu_visit(int cpu)
{
    cpu_set_t home;
    if (sched_getaffinity(0, sizeof home, &home) != 0 || !cpu_pin(0, cpu))
        return false;
    sched_setaffinity(0, sizeof home, &home);
    return true;
}
