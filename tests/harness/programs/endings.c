/* Scenes whose wait status does not say whether they crashed, and ones that look at what can add up
 * in a worker. A number is that of the scene "crash". */
#include "scenes.h"

#include <asm/prctl.h>
#include <fcntl.h>
#include <grp.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define LARGE (1 << 20)
#define MS_OF_CLOCK (CLOCKS_PER_SEC / 1000)

static jmp_buf recovery;
static char *volatile large;

static void crash_in_child(int how)
{
    if (fork() == 0) {
        crash(how);
        _exit(EXIT_SUCCESS);
    }
    wait(NULL);
}

static void crash_in_grandchild(int how)
{
    if (fork() == 0) {
        crash_in_child(how);
        _exit(EXIT_SUCCESS);
    }
    wait(NULL);
}

static void kill_child(int number)
{
    int status;
    pid_t child = fork();
    if (child == 0)
        pause();
    kill(child, number);
    waitpid(child, &status, 0);
}

static void crash_in_other_program(int unused)
{
    (void)unused;
    int status;
    if (fork() == 0)
        execl("/bin/sh", "sh", "-c", "kill -SEGV $$", NULL);
    wait(&status);
}

static void handle_faults(void (*handler)(int), int flags)
{
    static const int faults[] = {SIGSEGV, SIGFPE, SIGILL, SIGABRT};
    for (size_t i = 0; i < sizeof faults / sizeof *faults; i++)
        sigaction(faults[i], &(struct sigaction){.sa_handler = handler, .sa_flags = flags}, NULL);
}

static void leave_at_once(int number)
{
    _exit(number == SIGSEGV);
}

static void leave_in_order(int number)
{
    exit(number == SIGSEGV);
}

static void exit_in_handler(int how)
{
    handle_faults(leave_at_once, 0);
    crash(how);
}

static void exit_on_signal_stack(int how)
{
    static char stack[65536];
    sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL);
    handle_faults(leave_in_order, SA_ONSTACK);
    crash(how);
}

static void jump_out(int number)
{
    longjmp(recovery, number);
}

/* From below the handler's frame, which is left as it was. */
static __attribute__((noinline)) void exit_from_the_depths(void)
{
    volatile char room[65536];
    room[0] = 0;
    _exit(room[0]);
}

static void recover_and_exit(int how)
{
    handle_faults(jump_out, 0);
    if (setjmp(recovery) == 0)
        crash(how);
    exit_from_the_depths();
}

static void call_wild(int unused)
{
    (void)unused;
    void (*volatile wild)(void) = (void (*)(void))(~(size_t)0 / 255 * 'A');
    wild();
    wild = NULL;
}

static void burn(int milliseconds)
{
    for (clock_t end = clock() + milliseconds * MS_OF_CLOCK; clock() < end;)
        continue;
}

/* Exits with 1 if the process has used more CPU time than this, by either account. */
static void check_cpu_time(int milliseconds)
{
    struct rusage used;
    getrusage(RUSAGE_SELF, &used);
    if (clock() > milliseconds * MS_OF_CLOCK ||
        used.ru_utime.tv_sec * 1000 + used.ru_utime.tv_usec / 1000 > milliseconds)
        exit(EXIT_FAILURE);
}

static void limit_cpu_time(int seconds)
{
    setrlimit(RLIMIT_CPU, &(struct rlimit){(rlim_t)seconds, RLIM_INFINITY});
}

/* Each of these exits with 1 if it finds what an earlier run did. */

static void set_gs_base(int base)
{
    unsigned long earlier = 0;
    syscall(SYS_arch_prctl, ARCH_GET_GS, &earlier);
    if (earlier)
        exit(EXIT_FAILURE);
    syscall(SYS_arch_prctl, ARCH_SET_GS, base);
}

static void join_group(int group)
{
    if (group_member((gid_t)group))
        exit(EXIT_FAILURE);
    setgroups(1, &(gid_t){(gid_t)group});
}

static __attribute__((constructor)) void allocate_large(void)
{
    large = malloc(LARGE);
    large[LARGE / 2] = 1;
}

static void free_large(int grow_first)
{
    if (large[LARGE / 2]++ != 1 || large[LARGE / 4]++ != 0)
        exit(EXIT_FAILURE);
    free(grow_first ? realloc(large, 2 * (size_t)LARGE) : large);
}

static void write_side_file(int unused)
{
    (void)unused;
    char path[4096];
    snprintf(path, sizeof path, "%s.out", input_path);
    if (open(path, O_WRONLY | O_CREAT | O_EXCL, 0600) < 0)
        exit(EXIT_FAILURE);
}

const struct scene ending_scenes[] = {
    {"child-crash", crash_in_child},
    {"grandchild-crash", crash_in_grandchild},
    {"kill-child", kill_child},
    {"program-crash", crash_in_other_program},
    {"handler-exit", exit_in_handler},
    {"stack-handler-exit", exit_on_signal_stack},
    {"recover-exit", recover_and_exit},
    {"wild-call", call_wild},
    {"burn", burn},
    {"check-cpu", check_cpu_time},
    {"limit-cpu", limit_cpu_time},
    {"gs-base", set_gs_base},
    {"group", join_group},
    {"free-large", free_large},
    {"side-file", write_side_file},
    {0},
};
