#include "harness/runtime/sightings.h"

#include "harness/runtime/entry.h"
#include "harness/runtime/modules.h"
#include "harness/runtime/sockets.h"
#include "harness/runtime/terminal.h"

#include <sys/ioctl.h>
#include <unistd.h>

static bool is_of_interest(void)
{
    return watch.setup.looks || runtime.flags & RUNTIME_SERVES || !watch_is_in_run();
}

void sightings_note_block(const struct translated_block *block)
{
    if (watch.sees_calls && module_is_chosen(block->scope.module) &&
        (entry_is_awaited() || this_thread()->tid == watch.shared->exchange.pid))
        watch.shared->sightings.new_code = block->address;
}

static void note_touch(void)
{
    struct sightings *seen = &watch.shared->sightings;
    if (watch_is_in_run() && !(atomic_fetch_or(&seen->flags, SEEN_TOUCHED) & SEEN_TOUCHED))
        seen->before_input = seen->new_code;
}

static bool is_input(uint64_t descriptor)
{
    struct stat file = {0};
    return SYSCALL(fstat, (int)descriptor, &file) == 0 && watch_is_input(&file);
}

static void note_read(uint64_t descriptor)
{
    struct sightings *seen = &watch.shared->sightings;
    uint32_t flag = watch_is_in_run() ? SEEN_READ : SEEN_READ_EARLY;
    if (!is_input(descriptor)) {
        if ((int)descriptor == STDIN_FILENO)
            seen->flags |= SEEN_STDIN_READ;
        return;
    }
    note_touch();
    if (!(atomic_fetch_or(&seen->flags, flag) & flag) && flag == SEEN_READ)
        memcpy(seen->reader, runtime.program, sizeof seen->reader - 1);
}

static void note_path(int folder, uint64_t path)
{
    struct stat file = {0};
    if (is_terminal_path(path))
        watch.shared->sightings.flags |= SEEN_TERMINAL;
    else if (SYSCALL(newfstatat, folder, path, &file, AT_EMPTY_PATH) == 0 && watch_is_input(&file))
        note_touch();
}

static void note_port(uint64_t descriptor, uint64_t address_at, uint64_t size, bool is_remote)
{
    struct sightings *seen = &watch.shared->sightings;
    union socket_address address;
    struct stat file;
    int type = 0;
    if (!address_at || !address_read(&address, address_at, size) || !port_of(&address) ||
        (address.four.sin_family != AF_INET && address.four.sin_family != AF_INET6))
        return;
    const struct socket *ours = socket_at((int)descriptor, &file);
    SYSCALL(getsockopt, descriptor, SOL_SOCKET, SO_TYPE, &type, &(socklen_t){sizeof type});
    struct port_seen port = {port_of(&address), (ours ? ours->type : type) == SOCK_DGRAM,
                             is_remote};
    for (uint32_t i = 0; i < MIN(seen->port_count, MOST_PORTS_SEEN); i++)
        if (memcmp(&seen->ports[i], &port, sizeof port) == 0)
            return;
    uint32_t index = seen->port_count++;
    if (index < MOST_PORTS_SEEN)
        seen->ports[index] = port;
}

static void note_use_of_input(long number, const uint64_t *arguments)
{
    switch (number) {
    case SYS_read:
    case SYS_readv:
    case SYS_pread64:
    case SYS_preadv:
    case SYS_preadv2:
    case SYS_splice:
    case SYS_copy_file_range:
        note_read(arguments[0]);
        break;
    case SYS_sendfile:
        note_read(arguments[1]);
        break;
    case SYS_mmap:
        if (!(arguments[3] & MAP_ANONYMOUS))
            note_read(arguments[4]);
        break;
    case SYS_ioctl:
        if ((uint32_t)arguments[1] == TCGETS && is_input(arguments[0]))
            watch.shared->sightings.flags |= SEEN_TERMINAL;
        /* fall through */
    case SYS_fstat:
    case SYS_lseek:
        if (is_input(arguments[0]))
            note_touch();
        break;
    case SYS_open:
    case SYS_stat:
    case SYS_lstat:
        note_path(AT_FDCWD, arguments[0]);
        break;
    case SYS_openat:
    case SYS_openat2:
    case SYS_newfstatat:
    case SYS_statx:
        note_path((int)arguments[0], arguments[1]);
        break;
    default:
        break;
    }
}

void sightings_before_call(const struct thread *thread, long number, const uint64_t *arguments)
{
    if (!is_of_interest())
        return;
    if (entry_is_awaited() && thread->tid == runtime.owner)
        watch.shared->sightings.call = (int32_t)number + 1;
    if (number == SYS_bind || number == SYS_connect)
        note_port(arguments[0], arguments[1], arguments[2], number == SYS_connect);
    else if (number == SYS_sendto)
        note_port(arguments[0], arguments[4], arguments[5], true);
    else if (number == SYS_fork || (number == SYS_clone && (uint8_t)arguments[0] == SIGCHLD))
        watch.shared->sightings.flags |= SEEN_FORK;
    else if (number == SYS_execve && entry_is_awaited())
        watch.shared->sightings.flags |= SEEN_EXEC;
    else if (watch.setup.looks)
        note_use_of_input(number, arguments);
}

void sightings_after_call(const struct thread *thread)
{
    if (entry_is_awaited() && thread->tid == runtime.owner)
        watch.shared->sightings.call = 0;
}
