/* Words what the runtime has seen of the target. */
#include "harness/state.h"

#include <stdio.h>
#include <string.h>
#include <sys/param.h>
#include <sys/syscall.h>

/* clang-format off */
#define WAITING_CALLS(X)                                                                           \
    X(read) X(readv) X(write) X(open) X(openat) X(ioctl) X(poll) X(ppoll) X(select) X(pselect6)    \
    X(epoll_wait) X(epoll_pwait) X(accept) X(accept4) X(connect) X(recvfrom) X(recvmsg) X(pause)   \
    X(nanosleep) X(clock_nanosleep) X(futex) X(wait4) X(waitid) X(rt_sigsuspend)                   \
    X(rt_sigtimedwait) X(flock) X(fcntl) X(msgrcv) X(semop)
/* clang-format on */

static const char *describe_call(int number)
{
    switch (number) {
#define NAME_CALL(name)                                                                            \
    case SYS_##name:                                                                               \
        return "waits in the system call " #name;
        WAITING_CALLS(NAME_CALL)
    default:
        return number < 0 ? "is computing" : "is in a system call";
    }
}

static bool name_address(const struct target *target, uint64_t address, char place[PLACE_SIZE])
{
    for (uint32_t i = target->host.at_entry.count; i-- > 0;) {
        const struct target_mapping *mapping = &target->host.at_entry.items[i];
        if (mapping->pid == target->host.spaces.items[0].pid &&
            address - mapping->address < mapping->size) {
            place_name(&target->program, mapping, address, place);
            return true;
        }
    }
    return false;
}

static struct target_socket socket_of(struct port_seen seen)
{
    return (struct target_socket){seen.port, *(const uint8_t *)&seen.is_udp != 0};
}

void target_sightings(const struct target *target, struct target_sightings *out)
{
    struct sightings seen = target->watch->sightings;
    *out = (struct target_sightings){.read = seen.flags & SEEN_READ,
                                     .read_before_entry = seen.flags & SEEN_READ_EARLY,
                                     .read_standard_input = seen.flags & SEEN_STDIN_READ,
                                     .wants_terminal = seen.flags & SEEN_TERMINAL};
    /* The served port comes first, then its own before one that it calls, then TCP before UDP. */
    for (int best = -1, i = 0; i < (int)MIN(seen.port_count, MOST_PORTS_SEEN); i++) {
        bool is_remote = *(const uint8_t *)&seen.ports[i].is_remote != 0;
        struct target_socket socket = socket_of(seen.ports[i]), served = target->options.socket;
        int rank = 4 * (socket.port == served.port && socket.is_udp == served.is_udp) +
                   2 * !is_remote + !socket.is_udp;
        if (rank > best) {
            best = rank;
            out->socket = socket;
            out->is_client = is_remote;
        }
    }
    seen.reader[sizeof seen.reader - 1] = '\0';
    if (strncmp(seen.reader, target->program.path, sizeof seen.reader - 1) != 0)
        snprintf(out->other_reader, sizeof out->other_reader, "%s", seen.reader);
    name_address(target, seen.before_input, out->place_before_input);
}

const char *target_describe_socket(struct target_socket socket, char text[TARGET_SOCKET_SIZE])
{
    snprintf(text, TARGET_SOCKET_SIZE, "%s:%u", socket.is_udp ? "udp" : "tcp", socket.port);
    return text;
}

const char *whereabouts_of_entry(const struct target *target, char text[PLACE_SIZE])
{
    const struct target_options *options = &target->options;
    char socket[TARGET_SOCKET_SIZE];
    if (target_starts_at_socket(options))
        snprintf(text, PLACE_SIZE, "its wait on %s",
                 target_describe_socket(options->socket, socket));
    else
        snprintf(text, PLACE_SIZE, "%s",
                 options->entry     ? options->entry
                 : options->library ? "its function"
                                    : "main");
    return text;
}

const char *whereabouts_advice(const struct target *target, char text[ADVICE_SIZE])
{
    const struct target_options *options = &target->options;
    uint32_t flags = target->watch->sightings.flags;
    struct target_sightings seen;
    char socket[TARGET_SOCKET_SIZE];
    target_sightings(target, &seen);
    target_describe_socket(seen.socket, socket);
    text[0] = '\0';
    if (flags & SEEN_EXEC && !options->follow_exec)
        snprintf(text, ADVICE_SIZE, "; it executes another program, so add --follow-exec");
    else if (options->socket.port && flags & SEEN_FORK && target->root.exited)
        snprintf(text, ADVICE_SIZE, "; if it becomes a daemon, have it stay in the foreground");
    else if (flags & SEEN_CHILD_WAITS)
        snprintf(text, ADVICE_SIZE,
                 "; a child of it waits on the socket, so have it run as one process, or give an "
                 "--entry before its fork, such as main");
    else if (options->socket.port == seen.socket.port &&
             options->socket.is_udp == seen.socket.is_udp)
        snprintf(text, ADVICE_SIZE, "%s",
                 seen.socket.port && options->entry ? "; --entry must come before that wait" : "");
    else if (seen.socket.port)
        snprintf(text, ADVICE_SIZE, "; it %s %s, which --socket %s serves",
                 seen.is_client ? "calls" : "listens on", socket, socket);
    return text;
}

void whereabouts_tell(const struct target *target, unsigned seconds)
{
    const struct sightings *seen = &target->watch->sightings;
    char entry[PLACE_SIZE], place[PLACE_SIZE], advice[ADVICE_SIZE], where[2 * PLACE_SIZE] = "";
    int call = seen->call;
    if (name_address(target, seen->new_code, place))
        snprintf(where, sizeof where, ": it %s, and the last new code that it ran is at %s",
                 describe_call(call > 0 ? call - 1 : -1), place);
    if (target->options.warn)
        target->options.warn("the target has not reached %s after %u seconds%s%s. Still waiting",
                             whereabouts_of_entry(target, entry), seconds, where,
                             whereabouts_advice(target, advice));
}
