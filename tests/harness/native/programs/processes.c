/* Acts with threads and children, and what a process knows of itself. */
#include "acts.h"

#include <pthread.h>
#include <sched.h>
#include <spawn.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define THREADS 4

static _Thread_local long own = 5;
static pthread_barrier_t together;
static volatile int shared;

static void add_to_own(int number, siginfo_t *info, void *context)
{
    (void)info, (void)context;
    own += number;
}

static void *work(void *number)
{
    pthread_barrier_wait(&together);
    for (long i = 0; i < 50; i++)
        own = own % 2 ? 3 * own + (long)number : own / 2;
    raise(SIGUSR1);
    return (void *)own;
}

static void threads(void)
{
    pthread_t ids[THREADS];
    handle(SIGUSR1, add_to_own, 0);
    pthread_barrier_init(&together, NULL, THREADS);
    for (long i = 0; i < THREADS; i++)
        pthread_create(&ids[i], NULL, work, (void *)i);
    for (int i = 0; i < THREADS; i++) {
        void *result;
        pthread_join(ids[i], &result);
        SHOW(result);
    }
    SHOW(own);
}

static void say(void *text)
{
    puts(text);
}

static void *wait_for_cancel(void *unused)
{
    pthread_cleanup_push(say, "cleaned up");
    pthread_barrier_wait(&together);
    pause();
    pthread_cleanup_pop(0);
    return unused;
}

static void cancel(void)
{
    pthread_t id;
    void *result;
    pthread_barrier_init(&together, NULL, 2);
    pthread_create(&id, NULL, wait_for_cancel, NULL);
    pthread_barrier_wait(&together);
    nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL);
    pthread_cancel(id);
    pthread_join(id, &result);
    SHOW(result == PTHREAD_CANCELED);
}

static void *outlive(void *first)
{
    pthread_join(*(pthread_t *)first, NULL);
    puts("the last thread");
    _exit(6);
}

static void first_thread_leaves(void)
{
    static pthread_t first, second;
    first = pthread_self();
    pthread_create(&second, NULL, outlive, &first);
    pthread_exit(NULL);
}

static void *fork_child(void *unused)
{
    pid_t child = fork();
    if (child == 0)
        _exit((int)++own);
    show_end(child);
    return unused;
}

static void fork_from_thread(void)
{
    pthread_t id;
    pthread_create(&id, NULL, fork_child, NULL);
    pthread_join(id, NULL);
}

/* NOLINTBEGIN(clang-analyzer-*): that the child shares the memory is the point. */
static void vforks(void)
{
    for (volatile int round = 0; round < 2; round++) {
        pid_t child = vfork();
        if (child == 0) {
            shared++;
            if (round)
                execl("/bin/sh", "sh", "-c", "exit 3", NULL);
            _exit(2);
        }
        show_end(child);
    }
    SHOW(shared);
}

static void *vfork_for_long(void *pipe_end)
{
    if (vfork() == 0) {
        if (prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && write(*(int *)pipe_end, "", 1) == 1)
            sleep(100);
        _exit(0);
    }
    return NULL;
}
/* NOLINTEND(clang-analyzer-*) */

/* No signal but a fatal one reaches a thread that waits for its vfork child. */
static void exit_during_vfork(void)
{
    static int ends[2];
    pthread_t thread;
    SHOW(pipe(ends));
    pthread_create(&thread, NULL, vfork_for_long, &ends[1]);
    SHOW(read(ends[0], &(char){0}, 1));
}

static int set_shared(void *value)
{
    return shared = (int)(intptr_t)value;
}

static void clone_memory(void)
{
    char *stack = map_pages(16, PROT_READ | PROT_WRITE);
    show_end(clone(set_shared, stack + 16 * PAGE, CLONE_VM | SIGCHLD, (void *)4));
    SHOW(shared);
}

static void show_inherited(void)
{
    sigset_t blocked;
    sigprocmask(SIG_BLOCK, NULL, &blocked);
    SHOW(sigismember(&blocked, SIGSEGV));
    SHOW(sigismember(&blocked, SIGUSR2));
    SHOW(signal(SIGHUP, SIG_DFL) == SIG_IGN);
    SHOW(signal(SIGUSR1, SIG_DFL) == SIG_DFL);
}

/* The child resets its handlers in memory that it shares with us, and ours must stay. */
static void spawn(void)
{
    char *command[] = {"acts", "-", "inherited", NULL};
    pid_t child;
    sigset_t one;
    sigemptyset(&one);
    sigaddset(&one, SIGSEGV);
    sigprocmask(SIG_BLOCK, &one, NULL);
    signal(SIGHUP, SIG_IGN);
    handle(SIGUSR1, add_to_own, 0);
    if (posix_spawn(&child, "/proc/self/exe", NULL, NULL, command, environ) == 0)
        show_end(child);
    SHOW(posix_spawn(&child, "/no/such/program", NULL, NULL, command, environ));
    raise(SIGUSR1);
    SHOW(own);
}

static void identity(void)
{
    char path[PAGE] = "", name[16] = "";
    struct stat by_link, by_name;
    SHOW(readlink("/proc/self/exe", path, sizeof path - 1) > 0);
    prctl(PR_GET_NAME, name);
    printf("%s, named %s, started as %s and %s\n", path, name, arguments[0],
           (char *)getauxval(AT_EXECFN));
    SHOW(stat("/proc/self/exe", &by_link) + stat(arguments[0], &by_name));
    SHOW(by_link.st_ino == by_name.st_ino);
    FILE *command = fopen("/proc/self/cmdline", "r");
    puts(fgets(path, sizeof path, command));
    fclose(command);
    SHOW(getauxval(AT_ENTRY) - getauxval(AT_PHDR));
    SHOW(getenv("LD_PRELOAD"));
}

static void read_clock(void)
{
    struct timespec first, second;
    SHOW(clock_gettime(CLOCK_MONOTONIC, &first));
    nanosleep(&(struct timespec){.tv_nsec = 1000}, NULL);
    clock_gettime(CLOCK_MONOTONIC, &second);
    SHOW(memcmp(&first, &second, sizeof first) != 0);
    SHOW(sched_getcpu() >= 0);
}

static pid_t start_sleeper(void)
{
    pid_t child = fork();
    if (child == 0)
        for (;;)
            pause();
    return child;
}

/* A child that its parent kills has not crashed, whichever call does it. */
static void abort_by_queue(void)
{
    pid_t child = start_sleeper();
    sigqueue(child, SIGABRT, (union sigval){0});
    show_end(child);
}

static void abort_by_descriptor(void)
{
    pid_t child = start_sleeper();
    if (syscall(SYS_pidfd_send_signal, syscall(SYS_pidfd_open, child, 0), SIGABRT, NULL, 0) != 0)
        kill(child, SIGABRT);
    show_end(child);
}

const struct act process_acts[] = {
    {"threads", threads},
    {"cancel", cancel},
    {"first-thread-leaves", first_thread_leaves},
    {"fork-from-thread", fork_from_thread},
    {"vfork", vforks},
    {"exit-during-vfork", exit_during_vfork},
    {"clone-memory", clone_memory},
    {"spawn", spawn},
    {"inherited", show_inherited},
    {"identity", identity},
    {"abort-by-queue", abort_by_queue},
    {"abort-by-descriptor", abort_by_descriptor},
    {"clock", read_clock},
    {0},
};
