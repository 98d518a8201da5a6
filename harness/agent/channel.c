#include "harness/agent/agent.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define FIRST_OWN_FD 800

struct agent agent;
static int events_fd = -1, go_fd = -1;
static int owned[MOST_DESCRIPTORS + 8];
static size_t owned_count;

/* Not with getenv and unsetenv: a program may have its own, as bash does. */
static char **find_variable(const char *prefix)
{
    for (char **variable = environ; variable && *variable; variable++)
        if (strncmp(*variable, prefix, strlen(prefix)) == 0)
            return variable;
    return NULL;
}

static void remove_variable(char **variable)
{
    for (; *variable; variable++)
        variable[0] = variable[1];
}

/* The harness put the agent last in the list. */
void agent_leave_preload_list(void)
{
    char **variable = find_variable("LD_PRELOAD=");
    if (!variable)
        return;
    char *own = strrchr(*variable, ':');
    if (own)
        *own = '\0';
    else
        remove_variable(variable);
}

bool agent_configure(void)
{
    char **variable = find_variable(AGENT_VARIABLE "=");
    if (!variable)
        return false;
    char *text = *variable + sizeof AGENT_VARIABLE;
    agent.keeper = (int)strtol(text, &text, 10);
    agent.platform = strtol(text, &text, 10) ? &assisted_platform : &direct_platform;
    agent.load_late = strtol(text, &text, 10);
    snprintf(agent.entry, sizeof agent.entry, "%s", text + strspn(text, " "));
    remove_variable(variable);
    agent.platform->start();
    return true;
}

int agent_duplicate(int fd)
{
    int copy = fcntl(fd, F_DUPFD_CLOEXEC, FIRST_OWN_FD);
    if (copy < 0)
        copy = fcntl(fd, F_DUPFD_CLOEXEC, CHANNEL_KEEPER);
    if (copy >= 0 && owned_count < sizeof owned / sizeof *owned)
        owned[owned_count++] = copy;
    return copy;
}

void agent_close(int fd)
{
    for (size_t i = 0; i < owned_count; i++)
        if (owned[i] == fd)
            owned[i] = owned[--owned_count];
    close(fd);
}

unsigned agent_next_owned(unsigned first)
{
    unsigned next = UINT_MAX;
    for (size_t i = 0; i < owned_count; i++)
        if ((unsigned)owned[i] >= first && (unsigned)owned[i] < next)
            next = (unsigned)owned[i];
    return next;
}

bool agent_owns(int fd)
{
    return fd >= CHANNEL_KEEPER && agent_next_owned((unsigned)fd) == (unsigned)fd;
}

int agent_open_aside(const char *path, int flags)
{
    int fd = open(path, flags | O_CLOEXEC), moved = agent_duplicate(fd);
    if (moved < 0)
        return fd;
    close(fd);
    return moved;
}

int agent_open(enum channel channel, int flags)
{
    char path[48];
    snprintf(path, sizeof path, CHANNEL_PATH, agent.keeper, channel);
    return agent_open_aside(path, flags);
}

void agent_connect(void)
{
    events_fd = agent_open(CHANNEL_EVENTS, O_WRONLY);
    go_fd = agent_open(CHANNEL_GO, O_RDONLY);
    if (events_fd < 0 || go_fd < 0) {
        perror("ptedge's agent cannot reach ptedge through /proc");
        _exit(EXIT_FAILURE);
    }
}

void agent_send_event(struct event event)
{
    event.magic = EVENT_MAGIC;
    if (TEMP_FAILURE_RETRY(write(events_fd, &event, sizeof event)) < 0) {
        events_fd = agent_open(CHANNEL_EVENTS, O_WRONLY); /* the target closed it */
        if (write(events_fd, &event, sizeof event) < 0)
            _exit(EXIT_FAILURE);
    }
}

void agent_send_about(pid_t pid, enum event_type type, int value)
{
    agent_send_event((struct event){.type = type, .pid = pid, .value = value});
}

void agent_send(enum event_type type, int value)
{
    agent_send_about(getpid(), type, value);
}

void agent_wait(void)
{
    char go;
    if (TEMP_FAILURE_RETRY(read(go_fd, &go, 1)) != 1) {
        go_fd = agent_open(CHANNEL_GO, O_RDONLY);
        if (TEMP_FAILURE_RETRY(read(go_fd, &go, 1)) != 1)
            _exit(EXIT_FAILURE);
    }
}

unsigned agent_count_tasks(void)
{
    struct stat tasks;
    return stat("/proc/self/task", &tasks) == 0 ? (unsigned)tasks.st_nlink - 2 : 1;
}
