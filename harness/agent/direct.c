/* On the CPU, where nothing sees the target's system calls. The agent looks at what can be seen
 * afterwards, and assumes the rest. */
#include "harness/agent/agent.h"

#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static void do_nothing(void)
{
}

static void leave_to_the_harness(bool on)
{
    (void)on;
}

/* A hardware trace has no clock to say when one library took another's place. So the harness reads
 * all of the trace before any goes. */
static void wait_for_drain(void)
{
    agent_send(EVENT_UNLOADING, 0);
    agent_wait();
}

static int use_timer_number(void)
{
    int number = 0;
    if (syscall(SYS_timer_create, CLOCK_MONOTONIC, NULL, &number) == 0)
        syscall(SYS_timer_delete, number);
    return number;
}

static bool save_memory(struct restorer *restorer)
{
    if (!memory_save(&restorer->memory, &restorer->request.writable, 0))
        return false;
    restorer->request.bytes_saved = restorer->memory.size;
    restorer->mappings.statm = restorer->memory_file;
    return mappings_save(&restorer->mappings);
}

static void find_changes(struct restorer *restorer)
{
    struct rusage children = {0};
    getrusage(RUSAGE_CHILDREN, &children);
    restorer->changes.effects |=
        EFFECT_SETTING | EFFECT_THREAD | EFFECT_CHILD |
        (children.ru_minflt != restorer->faults_of_children ? EFFECT_FORK : 0);
    restorer->faults_of_children = children.ru_minflt;
}

static bool restore_memory(struct restorer *restorer)
{
    if (!mappings_restore(&restorer->mappings, &restorer->request.anonymous))
        return false;
    memory_restore(&restorer->memory, -1);
    return true;
}

const struct platform direct_platform = {
    .start = faults_watch,
    .before_fork = do_nothing,
    .set_tracing = leave_to_the_harness,
    .count_threads = agent_count_tasks,
    .after_dlclose = wait_for_drain,
    .use_timer_number = use_timer_number,
    .memory_file = "/proc/self/statm",
    .save_memory = save_memory,
    .find_changes = find_changes,
    .restore_memory = restore_memory,
};
