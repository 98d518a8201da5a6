/* Under the emulator, whose plugin sees each system call, and copies memory at the CPU's speed. */
#include "harness/agent/agent.h"

#include <errno.h>
#include <unistd.h>

void hypercall(enum hypercall request, void *data)
{
    int saved_errno = errno;
    syscall(HYPERCALL, request, data);
    errno = saved_errno;
}

static void set_tracing(bool on)
{
    hypercall(on ? HYPERCALL_BEGIN_RUN : HYPERCALL_END_RUN, NULL);
}

static unsigned count_threads(void)
{
    uint32_t threads = 1;
    hypercall(HYPERCALL_THREADS, &threads);
    return threads;
}

static void leave_to_the_plugin(void)
{
}

static int no_timer_number(void)
{
    return 0;
}

static bool save_memory(struct restorer *restorer)
{
    hypercall(HYPERCALL_SAVE, &restorer->request);
    return restorer->request.bytes_saved != 0;
}

static void find_changes(struct restorer *restorer)
{
    hypercall(HYPERCALL_CHANGES, &restorer->changes);
}

static bool restore_memory(struct restorer *restorer)
{
    if (!mappings_refill(&restorer->changes.freed))
        return false;
    hypercall(HYPERCALL_RESTORE, &restorer->memory_file);
#ifdef __i386__
    /* The threads of qemu-i386 7 share one segment table, so a return from a signal handler can
     * leave us with the local storage of a thread that has ended. The table is in the snapshot. */
    __asm__ volatile("mov %%gs, %%eax; mov %%eax, %%gs" : : : "eax", "memory");
#endif
    mappings_unmap(&restorer->changes.mapped);
    return true;
}

const struct platform assisted_platform = {
    .start = warming_start,
    .before_fork = warming_translate_new_blocks,
    .set_tracing = set_tracing,
    .count_threads = count_threads,
    .after_dlclose = leave_to_the_plugin,
    .use_timer_number = no_timer_number,
    .memory_file = "/proc/self/pagemap",
    .save_memory = save_memory,
    .find_changes = find_changes,
    .restore_memory = restore_memory,
};
