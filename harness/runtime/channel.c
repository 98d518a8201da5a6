#include "harness/runtime/channel.h"

#define FIRST_OWN_DESCRIPTOR 800

struct descriptor_set own_descriptors;
static int events;

int own_copy(int descriptor)
{
    long copy = SYSCALL(fcntl, descriptor, F_DUPFD_CLOEXEC, FIRST_OWN_DESCRIPTOR);
    if (copy < 0)
        copy = SYSCALL(fcntl, descriptor, F_DUPFD_CLOEXEC, CHANNEL_KEEPER);
    if (copy >= DESCRIPTOR_LIMIT)
        SYSCALL(close, copy);
    if (copy < 0 || copy >= DESCRIPTOR_LIMIT)
        return -1;
    descriptor_set_add(&own_descriptors, (uint64_t)copy);
    return (int)copy;
}

int own_open(const char *path, int flags)
{
    int first = (int)SYSCALL(open, path, flags | O_CLOEXEC), copy = own_copy(first);
    SYSCALL(close, first);
    return copy;
}

void own_close(int descriptor)
{
    own_descriptors.words[descriptor / 64] &= ~(UINT64_C(1) << descriptor % 64);
    SYSCALL(close, descriptor);
}

void descriptor_path(int descriptor, char path[PATH_MAX])
{
    char link[48];
    put_number(put_text(link, "/proc/thread-self/fd/"), (uint64_t)descriptor);
    long length = SYSCALL(readlink, link, path, PATH_MAX - 1);
    path[MAX(length, 0)] = '\0';
}

int channel_open(enum channel channel, int flags)
{
    char path[48], *at = put_number(put_text(path, "/proc/"), (uint64_t)runtime.keeper);
    put_number(put_text(at, "/fd/"), channel);
    int descriptor = own_open(path, flags);
    if (descriptor < 0)
        fatal("ptedge's runtime cannot reach ptedge through ", path, NULL);
    return descriptor;
}

void channel_connect(void)
{
    events = channel_open(CHANNEL_EVENTS, O_WRONLY);
}

void channel_send_event(struct event event)
{
    event.magic = EVENT_MAGIC;
    while (SYSCALL(write, events, &event, sizeof event) == -EINTR)
        continue;
}

void channel_send(enum event_type type, int value)
{
    channel_send_event(
        (struct event){.type = type, .pid = this_thread()->process->pid, .value = value});
}

void channel_send_crash(int signal, uint64_t address)
{
    const struct thread *thread = this_thread();
    struct event crash = {
        .pid = thread->process->pid, .value = signal, .address = address, .tid = thread->tid};
    send_crash(channel_send_event, crash, &thread->fault);
}

uint8_t channel_receive(int descriptor)
{
    uint8_t byte = 0;
    long result;
    while ((result = SYSCALL(read, descriptor, &byte, 1)) == -EINTR)
        continue;
    if (result != 1)
        fatal("ptedge has gone", NULL);
    return byte;
}
