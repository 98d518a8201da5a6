#include "harness/runtime/waits.h"

#include "harness/runtime/channel.h"
#include "harness/runtime/entry.h"
#include "harness/runtime/epolls.h"
#include "harness/runtime/snapshot.h"
#include "harness/runtime/syscalls.h"
#include "harness/runtime/waiters.h"

#include <poll.h>

#define MOST_VAIN_TRIES 64
#define SELECT_SETS 3
#define DEEPEST_SET 4 /* as in the kernel */

bool wait_is_entry(void)
{
    return watch.setup.serves_at_socket && entry_is_awaited();
}

long wait_serve(struct thread *thread)
{
    thread->guest.ip -= SYSCALL_SIZE;
    server_begin(thread);
    return SYSCALL_DONE;
}

bool wait_is_in_vain(void)
{
    return ++watch.shared->exchange.vain_tries > MOST_VAIN_TRIES;
}

void wait_include(struct wait *wait, struct socket *socket, int descriptor)
{
    if (!socket)
        return;
    if (socket->role == SOCKET_CONNECTION) {
        wait->connection = socket;
        wait->connection_descriptor = descriptor;
    } else if (socket->role == SOCKET_SERVED && !wait->served) {
        wait->served = socket;
    }
}

static bool can_hang_up(const struct wait *wait)
{
    return wait->connection && wait->connection->type == SOCK_STREAM &&
           !watch.shared->exchange.is_hung_up;
}

/* The target has nothing else to do. Some act on their input only at its end. */
static long hang_up_or_end(struct wait *wait)
{
    struct exchange *exchange = &watch.shared->exchange;
    if (!can_hang_up(wait))
        return watch_end_run(wait->thread);
    exchange->is_hung_up = true;
    exchange->verdict = VERDICT_NONE;
    exchange->vain_tries = 0;
    SYSCALL(shutdown, wait->connection_descriptor, SHUT_RD);
    return SYSCALL_RESTART;
}

static long block(struct wait *wait)
{
    bool sleeps = wait->patience == PATIENCE_LIMITED && !wait->served && !wait->connection;
    if (wait->patience == PATIENCE_NONE)
        return wait->attempt(wait, true);
    sockets_check_closed();
    waiter_set(wait->thread, can_hang_up(wait) ? WAITER_WANTS_MORE
                             : sleeps          ? WAITER_SLEEPS
                                               : WAITER_WAITS);
    long result = wait->attempt(wait, true);
    waiter_set(wait->thread, WAITER_BUSY);
    return result;
}

/* A server may have events of its own to handle first, which belong in the snapshot. */
static long wait_before_entry(struct wait *wait)
{
    if (!entry_is_awaited())
        watch.shared->sightings.flags |= SEEN_CHILD_WAITS;
    if (!wait_is_entry())
        return wait->attempt(wait, true);
    long result = wait->is_multiplexed && !wait_is_in_vain() ? wait->attempt(wait, false) : -EAGAIN;
    return result == -EAGAIN ? wait_serve(wait->thread) : result;
}

static long wait_in_run(struct wait *wait)
{
    struct exchange *exchange = &watch.shared->exchange;
    if (wait->served)
        socket_offer(wait->served);
    if (wait->connection)
        socket_feed(wait->connection);
    if (wait->connection && exchange->is_hung_up && wait_is_in_vain())
        return watch_end_run(wait->thread);
    long result = wait->attempt(wait, false);
    if (result != -EAGAIN)
        return result;

    if (wait->connection || wait->served->type == SOCK_DGRAM)
        exchange->is_over = true;
    if (!wait->is_multiplexed && SYSCALL(fcntl, wait->arguments[0], F_GETFL) & O_NONBLOCK)
        wait->patience = PATIENCE_NONE;
    bool is_alone = waiter_is_alone(wait->thread);
    if (wait->patience == PATIENCE_NONE) {
        sockets_check_closed();
        if (exchange->is_over && (is_alone || wait->connection) && wait_is_in_vain())
            return hang_up_or_end(wait);
        return wait->is_multiplexed ? wait->attempt(wait, true) : result;
    }
    if (is_alone || (exchange->verdict == VERDICT_HANG_UP && can_hang_up(wait)))
        return hang_up_or_end(wait);
    return block(wait);
}

long wait_make(struct wait *wait)
{
    if (!wait->served && !wait->connection)
        return block(wait);
    return watch_is_in_run() ? wait_in_run(wait) : wait_before_entry(wait);
}

static long attempt_as_is(struct wait *wait, bool may_block)
{
    (void)may_block;
    return syscall_pass(wait->thread, wait->number, wait->arguments);
}

long call_blocking(struct thread *thread, long number, uint64_t *arguments, enum patience patience)
{
    return block(&(struct wait){thread, number, arguments, attempt_as_is, .patience = patience});
}

static bool is_select(long number)
{
    return number == SYS_select || number == SYS_pselect6;
}

static bool is_poll(long number)
{
    return number == SYS_poll || number == SYS_ppoll;
}

static size_t limit_index(long number)
{
    return is_poll(number) ? 2 : is_select(number) ? 4 : 3;
}

static bool has_milliseconds(long number)
{
    return number == SYS_poll || number == SYS_epoll_wait || number == SYS_epoll_pwait;
}

static enum patience patience_of(long number, const uint64_t *arguments)
{
    uint64_t limit = arguments[limit_index(number)], time[2] = {0};
    if (has_milliseconds(number))
        return (int)limit < 0 ? PATIENCE_ENDLESS : (int)limit ? PATIENCE_LIMITED : PATIENCE_NONE;
    if (!limit)
        return PATIENCE_ENDLESS;
    guest_read(time, limit, sizeof time);
    return time[0] || time[1] ? PATIENCE_LIMITED : PATIENCE_NONE;
}

static size_t select_set_size(const uint64_t *arguments)
{
    return (MIN((uint32_t)arguments[0], DESCRIPTOR_LIMIT) + 63) / 64 * sizeof(uint64_t);
}

static long attempt_multiplexed(struct wait *wait, bool may_block)
{
    uint64_t arguments[6], no_time[2] = {0};
    struct descriptor_set sets[SELECT_SETS];
    size_t size = is_select(wait->number) ? select_set_size(wait->arguments) : 0;
    memcpy(arguments, wait->arguments, sizeof arguments);
    if (may_block)
        return syscall_pass(wait->thread, wait->number, arguments);

    arguments[limit_index(wait->number)] = has_milliseconds(wait->number) ? 0 : (uintptr_t)no_time;
    for (size_t i = 0; i < SELECT_SETS; i++)
        if (size && arguments[1 + i])
            guest_read(&sets[i], arguments[1 + i], size);
    long result = syscall_pass(wait->thread, wait->number, arguments);
    for (size_t i = 0; i < SELECT_SETS && !result; i++)
        if (size && arguments[1 + i])
            guest_write(arguments[1 + i], &sets[i], size);
    return result ? result : -EAGAIN;
}

static void include_interests(struct wait *wait, int set, unsigned depth);

/* What is no socket may be an epoll set, as where one event loop runs inside another. */
/* NOLINTNEXTLINE(misc-no-recursion): no deeper than DEEPEST_SET */
static void include(struct wait *wait, int descriptor, unsigned depth)
{
    struct stat file = {0};
    wait_include(wait, socket_at(descriptor, &file), descriptor);
    if (!S_ISSOCK(file.st_mode) && !S_ISFIFO(file.st_mode) && depth < DEEPEST_SET)
        include_interests(wait, descriptor, depth + 1);
}

static void include_polled(struct wait *wait)
{
    struct pollfd item;
    for (uint32_t i = 0; i < MIN((uint32_t)wait->arguments[1], DESCRIPTOR_LIMIT) &&
                         guest_read(&item, wait->arguments[0] + i * sizeof item, sizeof item);
         i++)
        if (item.events & (POLLIN | POLLRDNORM))
            include(wait, item.fd, 0);
}

static void include_selected(struct wait *wait)
{
    struct descriptor_set set;
    if (!wait->arguments[1] ||
        !guest_read(&set, wait->arguments[1], select_set_size(wait->arguments)))
        return;
    for (uint32_t i = 0; i < MIN((uint32_t)wait->arguments[0], DESCRIPTOR_LIMIT); i++)
        if (descriptor_set_has(&set, i))
            include(wait, (int)i, 0);
}

/* NOLINTNEXTLINE(misc-no-recursion): no deeper than DEEPEST_SET */
static void include_interests(struct wait *wait, int set, unsigned depth)
{
    struct interest interest;
    for (size_t i = 0; epolls_get(i, &interest); i++)
        if (interest.set == set && interest.event.events & (EPOLLIN | EPOLLRDNORM))
            include(wait, interest.descriptor, depth);
}

long call_multiplexed(struct thread *thread, long number, uint64_t *arguments)
{
    struct wait wait = {thread,
                        number,
                        arguments,
                        attempt_multiplexed,
                        .patience = patience_of(number, arguments),
                        .is_multiplexed = true};
    if (is_poll(number))
        include_polled(&wait);
    else if (is_select(number))
        include_selected(&wait);
    else
        include_interests(&wait, (int)arguments[0], 0);
    return wait_make(&wait);
}
