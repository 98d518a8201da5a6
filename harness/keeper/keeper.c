/* The ancestor of all of a target's processes. It starts the root, adopts orphans, and kills them
 * all once its socket closes, which happens however the harness ends. Its one argument, if any, is
 * a folder to remove then. */
#include "harness/common/protocol.h"
#include "harness/scratch.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/personality.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define EXIT_CANNOT_EXECUTE 127

static int release_pipe[2] = {-1, -1};
static _Atomic pid_t root;

static void answer(int32_t value)
{
    send(CHANNEL_KEEPER, &value, sizeof value, MSG_NOSIGNAL);
}

static void send_event(enum event_type type, pid_t pid, int value)
{
    struct event event = {.magic = EVENT_MAGIC, .type = type, .pid = pid, .value = value};
    if (write(CHANNEL_EVENTS, &event, sizeof event) < 0)
        perror("ptedge: cannot report to the harness");
}

static char **take_strings(char **cursor, uint32_t count)
{
    char **strings = calloc((size_t)count + 1, sizeof *strings);
    if (!strings)
        _exit(EXIT_CANNOT_EXECUTE);
    for (uint32_t i = 0; i < count; i++, *cursor += strlen(*cursor) + 1)
        strings[i] = *cursor;
    return strings;
}

static _Noreturn void become_root(void)
{
    struct stat status;
    if (fstat(CHANNEL_LAUNCH, &status) != 0)
        _exit(EXIT_CANNOT_EXECUTE);
    struct launch *launch =
        mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, CHANNEL_LAUNCH, 0);
    if (launch == MAP_FAILED)
        _exit(EXIT_CANNOT_EXECUTE);
    char *path = (char *)(launch + 1), *cursor = path + strlen(path) + 1;
    char **arguments = take_strings(&cursor, launch->argument_count);
    char **variables = take_strings(&cursor, launch->variable_count);

    prctl(PR_SET_PDEATHSIG, SIGKILL);
    setpgid(0, 0);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    if (launch->flags & LAUNCH_FIXED_ADDRESSES)
        personality(ADDR_NO_RANDOMIZE);
    if (launch->flags & LAUNCH_KEEP_ERRORS)
        dup2(CHANNEL_ERRORS, STDERR_FILENO);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);

    char released;
    if (read(release_pipe[0], &released, 1) == 1)
        execve(path, arguments, variables);
    send_event(EVENT_EXEC_FAILED, getpid(), errno);
    _exit(EXIT_CANNOT_EXECUTE);
}

/* The root is the child of this thread, and orphans go to the main one. So the main thread learns
 * from one waitpid whether there are any. */
static void *watch_root(void *unused)
{
    pid_t pid = fork();
    if (pid == 0)
        become_root();
    root = pid;
    answer(pid < 0 ? -errno : pid);
    int status;
    if (pid > 0 && waitpid(pid, &status, 0) == pid) {
        root = 0;
        send_event(EVENT_ROOT_EXITED, pid, status);
    }
    return unused;
}

static void spawn_root(void)
{
    /* A new pipe, as a root that was killed while held leaves its byte in the old one. */
    if (release_pipe[0] >= 0) {
        close(release_pipe[0]);
        close(release_pipe[1]);
    }
    if (pipe2(release_pipe, O_CLOEXEC) != 0)
        exit(EXIT_FAILURE);
    pthread_t thread;
    int failure = pthread_create(&thread, NULL, watch_root, NULL);
    if (failure)
        answer(-failure);
    else
        pthread_detach(thread);
}

static void kill_orphans(void)
{
    DIR *processes = opendir("/proc");
    for (struct dirent *entry; processes && (entry = readdir(processes));) {
        pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
        siginfo_t info;
        if (pid > 0 &&
            waitid(P_PID, (id_t)pid, &info, WEXITED | WNOHANG | WNOWAIT | __WNOTHREAD) == 0)
            kill(pid, SIGKILL);
    }
    if (processes)
        closedir(processes);
}

/* Each death may orphan more. The rounds are limited, as a process can be beyond killing. */
static void sweep(void)
{
    for (int round = 0; round < 2000; round++) {
        pid_t reaped;
        while ((reaped = waitpid(-1, NULL, WNOHANG | __WNOTHREAD)) > 0)
            continue;
        if (reaped < 0)
            return;
        kill_orphans();
        usleep(round < 20 ? 100 : 2000);
    }
}

/* The address is a hint, which the kernel takes if nothing is there. */
static int map_at(uint64_t address, uint64_t size)
{
    void *place =
        mmap((void *)address, size, PROT_NONE, MAP_PRIVATE, CHANNEL_LAUNCH, (off_t)address);
    if (place == MAP_FAILED)
        return -errno;
    if (place == (void *)address)
        return 0;
    munmap(place, size);
    return -EEXIST;
}

static void end_root(void)
{
    pid_t pid = root;
    if (pid <= 0)
        return;
    kill(pid, SIGKILL);
    waitpid(pid, NULL, 0);
}

int main(int argc, char **argv)
{
    for (int fd = CHANNEL_KEEPER; fd < CHANNEL_END; fd++) {
        if (fcntl(fd, F_SETFD, FD_CLOEXEC) != 0) {
            fputs("This program is a part of ptedge, which starts it.\n", stderr);
            return EXIT_FAILURE;
        }
    }
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    prctl(PR_SET_NAME, "ptedge-keeper");
    if (prctl(PR_SET_CHILD_SUBREAPER, 1) != 0)
        return EXIT_FAILURE;
    answer(0);

    for (struct keeper_request request;
         recv(CHANNEL_KEEPER, &request, sizeof request, 0) == sizeof request;) {
        if (request.command == KEEPER_SPAWN) {
            spawn_root();
        } else if (request.command == KEEPER_RELEASE) {
            /* First, as the root may take our CPU, and the harness reads no trace until it hears.
             */
            answer(0);
            if (write(release_pipe[1], "", 1) != 1)
                return EXIT_FAILURE;
        } else if (request.command == KEEPER_MAP) {
            answer(map_at(request.address, request.size));
        } else if (request.command == KEEPER_UNMAP) {
            answer(munmap((void *)request.address, request.size));
        } else {
            sweep();
            answer(0);
        }
    }
    end_root();
    sweep();
    if (argc > 1)
        scratch_remove(argv[1]);
    return EXIT_SUCCESS;
}
