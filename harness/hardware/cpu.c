#include "harness/hardware/cpu.h"

#include <sched.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>

#define MOST_CLAIMS_PER_CPU 16

/* A name in the abstract socket namespace is a lock that needs no file and dies with its owner.
 * Nothing listens on it. */
static bool take_name(int claim, size_t cpu, unsigned rank)
{
    struct sockaddr_un name = {.sun_family = AF_UNIX};
    snprintf(name.sun_path + 1, sizeof name.sun_path - 1, "ptedge-cpu-%zu-%u", cpu, rank);
    return bind(claim, (struct sockaddr *)&name, sizeof name) == 0;
}

int cpu_claim(int *claim)
{
    cpu_set_t allowed;
    CPU_ZERO(&allowed);
    sched_getaffinity(0, sizeof allowed, &allowed);
    *claim = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);

    /* From the top, as AFL++ takes CPUs from the bottom. */
    for (unsigned rank = 0; *claim >= 0 && rank < MOST_CLAIMS_PER_CPU; rank++)
        for (size_t cpu = CPU_SETSIZE; cpu-- > 0;)
            if (CPU_ISSET(cpu, &allowed) && take_name(*claim, cpu, rank))
                return (int)cpu;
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
