/* A thread that single-steps the keeper and all its descendants. */
#include "harness/common/protocol.h"
#include "harness/runtime/shared.h"
#include "tests/harness/hardware/model/model.h"

#include <err.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

#define LONG_REPEAT 512

MODEL_WRAP(pid_t, waitpid, pid_t, int *, int);

static pthread_t stepper;
static _Atomic pid_t followed;
static sem_t attached;
static char past_execve; /* its address marks a tracee */

/* Each round of a REP is a step, and none makes a packet. */
static void skip_long_repeat(void *context, struct tracee *thread)
{
    (void)context;
    static const uint8_t copy_or_fill[] = {0xa4, 0xa5, 0xaa, 0xab};
    const uint8_t *code = thread->code;
    unsigned size = code[1] == 0x48 ? 3 : 2;
    struct user_regs_struct registers;
    if (code[0] == 0xf3 && memchr(copy_or_fill, code[size - 1], sizeof copy_or_fill) &&
        ptrace(PTRACE_GETREGS, thread->tid, NULL, &registers) == 0 && registers.rcx > LONG_REPEAT)
        tracer_skip_to(thread, thread->ip + size);
}

static void stepped(void *context, struct tracee *thread, uint64_t next_ip)
{
    (void)context;
    driver_step(thread, next_ip);
    thread->wanted = driver_traces(thread);
}

/* Stepping is slow, so a thread whose event is off runs free. The event is turned on only while
 * the target waits in a system call, or is on its way to one through our own code. */
static void returned(void *context, struct tracee *thread)
{
    (void)context;
    thread->wanted = driver_traces(thread);
}

static void diverted(void *context, struct tracee *thread)
{
    (void)context;
    driver_divert(thread);
    /* The runtime has caught an exit, and takes a great many steps to put a snapshot back. */
    struct user_regs_struct registers;
    if (thread->branch.kind == BRANCH_KERNEL &&
        ptrace(PTRACE_GETREGS, thread->tid, NULL, &registers) == 0 &&
        registers.orig_rax == SYS_exit_group) {
        driver_overlook(thread);
        thread->wanted = false;
    }
}

static void born(void *context, struct tracee *child, const struct tracee *parent)
{
    (void)context;
    child->data = parent->data;
}

static bool has_variable(pid_t pid, const char *start)
{
    char path[64], *variable = NULL;
    snprintf(path, sizeof path, "/proc/%d/environ", pid);
    FILE *file = fopen(path, "re");
    bool found = false;
    for (size_t size; file && !found && getdelim(&variable, &size, '\0', file) > 0;)
        found = strncmp(variable, start, strlen(start)) == 0;
    free(variable);
    if (file)
        fclose(file);
    return found;
}

/* Holds the root while the source reacts, as it has time to on an idle machine. The source may
 * first need the keeper's answer, so the keeper goes on. */
static void await_split(struct tracer *tracer, pid_t root)
{
    for (int waited = 0; waited < PATIENCE_MS && driver_awaits_split(root);) {
        siginfo_t next = {0};
        waitid(P_ALL, 0, &next, WEXITED | WNOHANG | WNOWAIT | __WALL | __WNOTHREAD);
        if (next.si_pid == root) /* it was killed */
            return;
        if (next.si_pid) {
            tracer_advance(tracer, false);
        } else {
            usleep(1000);
            waited++;
        }
    }
}

static void did_execve(void *tracer, struct tracee *thread)
{
    long skipped = 0;
    if (has_variable(thread->tid, RUNTIME_VARIABLE "=")) {
        skipped = -1;
    } else if (!thread->data) {
        await_split(tracer, thread->tid);
        skipped =
            has_variable(thread->tid, AGENT_VARIABLE "=") ? model_setting("MODEL_MAIN", -1) : 0;
    }
    thread->data = &past_execve;
    thread->wanted = skipped >= 0;
    if (!thread->wanted)
        driver_overlook(thread);
    else
        tracer_skip_to(thread, tracer_entry_point(thread) + (uint64_t)skipped);
}

static void *follow(void *keeper)
{
    static const struct tracer_hooks hooks = {.born = born,
                                              .did_execve = did_execve,
                                              .fetched = skip_long_repeat,
                                              .stepped = stepped,
                                              .returned = returned,
                                              .diverted = diverted};
    struct tracer tracer = {.hooks = &hooks, .context = &tracer};
    struct tracee *thread = tracer_attach(&tracer, *(pid_t *)keeper);
    if (!thread)
        err(EXIT_FAILURE, "the model cannot trace the keeper");
    /* A step is much quicker if it wakes no other CPU. */
    cpu_set_t cpus;
    if (sched_getaffinity(thread->tid, sizeof cpus, &cpus) == 0)
        pthread_setaffinity_np(pthread_self(), sizeof cpus, &cpus);
    tracer_want(thread, true);
    sem_post(&attached);
    while (tracer_advance(&tracer, true))
        continue;
    return NULL;
}

void stepper_follow(pid_t keeper)
{
    sem_init(&attached, 0, 0);
    followed = keeper;
    if (pthread_create(&stepper, NULL, follow, &keeper) != 0)
        errx(EXIT_FAILURE, "the model cannot start a thread");
    while (sem_wait(&attached) != 0)
        continue;
}

/* Any thread's wait for the keeper would take its ptrace stops away from the stepper. */
pid_t __wrap_waitpid(pid_t pid, int *status, int flags)
{
    if (pid <= 0 || pid != followed)
        return __real_waitpid(pid, status, flags);
    pthread_join(stepper, NULL);
    followed = 0;
    return pid;
}
