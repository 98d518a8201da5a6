#include "harness/keeper_link.h"

#include "harness/program.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#define AFL_COMMAND_FD 198
#define AFL_REPLY_FD 199

void keeper_init(struct keeper *keeper)
{
    *keeper = (struct keeper){0};
    for (size_t i = 0; i < CHANNEL_COUNT; i++)
        keeper->fds[i] = -1;
}

/* Above the keeper's own numbers, so that handing one over overwrites no other. */
static int move_up(int fd)
{
    if (fd < 0)
        return -1;
    int moved = fcntl(fd, F_DUPFD_CLOEXEC, CHANNEL_END);
    close(fd);
    return moved;
}

/* One descriptor for both ends, so that neither side ever sees the pipe broken. */
static int open_pipe(void)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return -1;
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", ends[0]);
    int fd = open(path, O_RDWR | O_NONBLOCK | O_CLOEXEC);
    close(ends[0]);
    close(ends[1]);
    return fd;
}

static int open_channel(enum channel channel)
{
    bool is_pipe = channel == CHANNEL_EVENTS || channel == CHANNEL_SERVER || channel == CHANNEL_GO;
    return is_pipe ? open_pipe() : memfd_create("ptedge", MFD_CLOEXEC | MFD_ALLOW_SEALING);
}

static void plan_descriptors(posix_spawn_file_actions_t *actions, const struct keeper *keeper,
                             const struct keeper_setup *setup, int socket)
{
    if (setup->input < 0)
        posix_spawn_file_actions_addopen(actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    else if (setup->input != STDIN_FILENO)
        posix_spawn_file_actions_adddup2(actions, setup->input, STDIN_FILENO);
    for (int fd = STDOUT_FILENO; !setup->show_output && fd <= STDERR_FILENO; fd++)
        posix_spawn_file_actions_addopen(actions, fd, "/dev/null", O_WRONLY, 0);
    posix_spawn_file_actions_addclose(actions, AFL_COMMAND_FD);
    posix_spawn_file_actions_addclose(actions, AFL_REPLY_FD);
    posix_spawn_file_actions_adddup2(actions, socket, CHANNEL_KEEPER);
    for (enum channel channel = CHANNEL_EVENTS; channel < CHANNEL_END; channel++)
        posix_spawn_file_actions_adddup2(actions, keeper_fd(keeper, channel), (int)channel);
}

/* In a session of its own, so that what kills our process group leaves it to clean up. */
static int spawn(struct keeper *keeper, char *path, const struct keeper_setup *setup, int socket)
{
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    sigset_t all;
    sigfillset(&all);
    posix_spawn_file_actions_init(&actions);
    plan_descriptors(&actions, keeper, setup, socket);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigdefault(&attributes, &all);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGDEF);

    char *arguments[] = {path, (char *)setup->scratch, NULL}, *no_variables[] = {NULL};
    int failure = posix_spawn(&keeper->pid, path, &actions, &attributes, arguments, no_variables);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return failure;
}

int keeper_answer(struct keeper *keeper)
{
    int32_t answer;
    ssize_t got = TEMP_FAILURE_RETRY(recv(keeper->fds[0], &answer, sizeof answer, 0));
    return got == sizeof answer ? answer : -EPIPE;
}

static int open_channels(struct keeper *keeper)
{
    for (enum channel channel = CHANNEL_EVENTS; channel < CHANNEL_END; channel++)
        if ((keeper->fds[channel - CHANNEL_KEEPER] = move_up(open_channel(channel))) < 0)
            return -1;
    int sockets[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, sockets) != 0)
        return -1;
    keeper->fds[0] = sockets[0];
    return move_up(sockets[1]);
}

bool keeper_start(struct keeper *keeper, const struct keeper_setup *setup, struct error *error)
{
    char path[PATH_MAX];
    if (!find_helper("keeper", path, error))
        return false;
    int socket = open_channels(keeper);
    if (socket < 0)
        return error_set(error,
                         "cannot make the channels to the target: %s; ptedge needs /proc, and "
                         "'ulimit -n' of 1024 or more",
                         strerror(errno));
    int failure = spawn(keeper, path, setup, socket);
    close(socket);
    if (!failure)
        failure = -keeper_answer(keeper);
    return !failure || error_set(error, "cannot start %s: %s", path, strerror(failure));
}

void keeper_close(struct keeper *keeper)
{
    /* Closing would not do: a fork of this process may hold the socket too. */
    if (keeper->fds[0] >= 0)
        shutdown(keeper->fds[0], SHUT_RDWR);
    if (keeper->pid > 0)
        TEMP_FAILURE_RETRY(waitpid(keeper->pid, NULL, 0));
    for (size_t i = 0; i < CHANNEL_COUNT; i++)
        if (keeper->fds[i] >= 0)
            close(keeper->fds[i]);
    keeper_init(keeper);
}

void *channel_map(int fd, size_t size, const char *purpose, struct error *error)
{
    struct rlimit files;
    void *memory = MAP_FAILED;
    if (getrlimit(RLIMIT_FSIZE, &files) == 0 && files.rlim_cur < size) {
        error_set(error,
                  "cannot share memory for %s, as the limit on the size of files applies to that "
                  "too; raise 'ulimit -f' to %zu MiB or more",
                  purpose, (size >> 20) + 1);
        return NULL;
    }
    if (ftruncate(fd, (off_t)size) == 0 && fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK) == 0)
        memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (memory != MAP_FAILED)
        return memory;
    error_set(error, "cannot share memory for %s: %s; raise any memory limit", purpose,
              strerror(errno));
    return NULL;
}

bool keeper_request(struct keeper *keeper, struct keeper_request request)
{
    return TEMP_FAILURE_RETRY(send(keeper->fds[0], &request, sizeof request, MSG_NOSIGNAL)) > 0;
}

int keeper_ask_about(struct keeper *keeper, enum keeper_command command, uint64_t address,
                     uint64_t size)
{
    return keeper_request(keeper, (struct keeper_request){command, address, size})
               ? keeper_answer(keeper)
               : -EPIPE;
}

int keeper_ask(struct keeper *keeper, enum keeper_command command)
{
    return keeper_ask_about(keeper, command, 0, 0);
}

void keeper_write_byte(struct keeper *keeper, enum channel channel, uint8_t byte)
{
    /* It can only fail on a full pipe, which wakes the reader as well. */
    ssize_t written = write(keeper_fd(keeper, channel), &byte, 1);
    (void)written;
}

void keeper_empty(struct keeper *keeper, enum channel channel)
{
    char bytes[4096];
    while (read(keeper_fd(keeper, channel), bytes, sizeof bytes) == sizeof bytes)
        continue;
}

bool keeper_read_events(struct keeper *keeper,
                        void (*handle)(void *context, const struct event *event), void *context)
{
    ssize_t got = read(keeper_fd(keeper, CHANNEL_EVENTS), keeper->unread + keeper->unread_size,
                       sizeof keeper->unread - keeper->unread_size);
    if (got <= 0)
        return false;
    size_t size = keeper->unread_size + (size_t)got, at = 0;
    while (size - at >= sizeof(struct event)) {
        struct event event;
        memcpy(&event, keeper->unread + at, sizeof event);
        /* A target may write to a descriptor that is not its own. */
        at += event.magic == EVENT_MAGIC ? sizeof event : 1;
        if (event.magic == EVENT_MAGIC)
            handle(context, &event);
    }
    keeper->unread_size = size - at;
    memmove(keeper->unread, keeper->unread + at, keeper->unread_size);
    return size == sizeof keeper->unread;
}
