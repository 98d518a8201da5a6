/* Under --socket: sorts each system call, and answers those that set a socket up. */
#include "harness/runtime/epolls.h"
#include "harness/runtime/syscalls.h"
#include "harness/runtime/waiters.h"
#include "harness/runtime/waits.h"

#define SOCKET_FLAGS (SOCK_NONBLOCK | SOCK_CLOEXEC)
#define LARGEST_OPTION 256
#define PANIC_SLEEP_NS 1000000
#define MOST_PANIC_SLEEPS 32 /* a signal has one made again */

static void give_port(struct socket *socket)
{
    if (!port_of(&socket->local))
        socket->local.four.sin_port = __builtin_bswap16(OTHER_PORT + 1);
}

static long call_bind(struct thread *thread, struct socket *socket, const uint64_t *arguments)
{
    union socket_address address;
    if (!address_read(&address, arguments[1], arguments[2]) || port_of(&socket->local))
        return -EINVAL;
    address.four.sin_family = socket->local.four.sin_family;
    socket->local = address;
    give_port(socket);
    if (port_of(&address) != watch.setup.port ||
        socket->type != (watch.setup.is_udp ? SOCK_DGRAM : SOCK_STREAM))
        return 0;
    return socket_pair_up(thread, socket, (int)arguments[0], SOCKET_SERVED);
}

static long call_connect(struct thread *thread, struct socket *socket, const uint64_t *arguments)
{
    union socket_address remote;
    if (!address_read(&remote, arguments[1], arguments[2]))
        return -EINVAL;
    if (socket->type != SOCK_STREAM) {
        socket->remote = remote;
    } else if (socket->role == SOCKET_CONNECTION) {
        return -EISCONN;
    } else {
        long result = socket_reach_port(thread, socket, (int)arguments[0], &remote);
        if (result)
            return result;
    }
    socket->local = address_made_definite(socket->local);
    give_port(socket);
    return 0;
}

static long call_setsockopt(struct socket *socket, const uint64_t *arguments)
{
    int level = (int)arguments[1], name = (int)arguments[2], value = 0;
    guest_read(&value, arguments[3], MIN((uint32_t)arguments[4], sizeof value));
    if ((level == IPPROTO_IP && name == IP_PKTINFO) ||
        (level == IPPROTO_IPV6 && name == IPV6_RECVPKTINFO))
        socket->wants_packet_info = value;
    return 0;
}

/* The options of the protocols all read as zero. */
static long call_getsockopt(const struct socket *socket, const uint64_t *arguments)
{
    int value[LARGEST_OPTION / sizeof(int)] = {0};
    bool is_general = (int)arguments[1] == SOL_SOCKET;
    socklen_t size;
    switch (is_general ? (int)arguments[2] : 0) {
    case 0:
        break;
    case SO_TYPE:
        *value = socket->type;
        break;
    case SO_DOMAIN:
        *value = socket->local.four.sin_family;
        break;
    case SO_PROTOCOL:
        *value = socket->type == SOCK_STREAM ? IPPROTO_TCP : IPPROTO_UDP;
        break;
    case SO_ACCEPTCONN:
        *value = socket->listens;
        break;
    default:
        return gate_syscall(SYS_getsockopt, arguments);
    }
    if (!guest_read(&size, arguments[4], sizeof size))
        return -EFAULT;
    size = (socklen_t)MIN(size, is_general ? sizeof *value : sizeof value);
    if (!is_general && (int)arguments[1] == IPPROTO_IP && (int)arguments[2] == IP_OPTIONS)
        size = 0;
    return guest_write(arguments[3], value, size) && guest_write(arguments[4], &size, sizeof size)
               ? 0
               : -EFAULT;
}

static long call_on_socket(struct thread *thread, struct socket *socket, long number,
                           uint64_t *arguments)
{
    switch (number) {
    case SYS_bind:
        return call_bind(thread, socket, arguments);
    case SYS_listen:
        socket->listens = socket->type == SOCK_STREAM;
        give_port(socket);
        return socket->listens ? 0 : -EOPNOTSUPP;
    case SYS_connect:
        return call_connect(thread, socket, arguments);
    case SYS_getsockname:
        return address_write(&socket->local, arguments[1], arguments[2]);
    case SYS_getpeername:
        return port_of(&socket->remote) ? address_write(&socket->remote, arguments[1], arguments[2])
                                        : -ENOTCONN;
    case SYS_setsockopt:
        return call_setsockopt(socket, arguments);
    case SYS_getsockopt:
        return call_getsockopt(socket, arguments);
    case SYS_shutdown: /* which no snapshot could undo on another */
        return socket->role == SOCKET_CONNECTION ? gate_syscall(number, arguments) : 0;
    case SYS_accept:
    case SYS_accept4:
        return call_accept(thread, socket, number, arguments);
    default:
        return call_send(thread, socket, number, arguments);
    }
}

static long call_on_any(struct thread *thread, long number, uint64_t *arguments)
{
    struct stat file;
    struct socket *socket = socket_at((int)arguments[number == SYS_splice ? 2 : 0], &file);
    if (socket)
        return call_on_socket(thread, socket, number, arguments);
    if (number == SYS_splice && (socket = socket_at((int)arguments[0], &file)))
        return call_splice_from(thread, socket, arguments);
    if (number == SYS_accept || number == SYS_accept4)
        return call_blocking(thread, number, arguments, PATIENCE_ENDLESS);
    return syscall_pass(thread, number, arguments);
}

static long call_read(struct thread *thread, long number, uint64_t *arguments)
{
    struct stat file = {0};
    struct socket *socket = socket_at((int)arguments[0], &file);
    if (socket)
        return call_receive(thread, socket, number, arguments);
    return S_ISREG(file.st_mode) ? syscall_pass(thread, number, arguments)
                                 : call_blocking(thread, number, arguments, PATIENCE_ENDLESS);
}

static enum patience patience_by(uint64_t limit)
{
    return limit ? PATIENCE_LIMITED : PATIENCE_ENDLESS;
}

static long call_futex(struct thread *thread, uint64_t *arguments)
{
    int operation = (int)arguments[1] & FUTEX_CMD_MASK;
    if (operation != FUTEX_WAIT && operation != FUTEX_WAIT_BITSET)
        return syscall_pass(thread, SYS_futex, arguments);
    return call_blocking(thread, SYS_futex, arguments, patience_by(arguments[3]));
}

/* Go's runtime sleeps a few times for a millisecond before it dies of a panic. By then the deferred
 * calls have closed the connection, so any other sleep would end the run. */
static long call_nanosleep(struct thread *thread, uint64_t *arguments)
{
    struct timespec time;
    if (guest_read(&time, arguments[0], sizeof time) && !time.tv_sec &&
        time.tv_nsec == PANIC_SLEEP_NS && watch.shared->exchange.panic_sleeps++ < MOST_PANIC_SLEEPS)
        return syscall_pass(thread, SYS_nanosleep, arguments);
    return call_blocking(thread, SYS_nanosleep, arguments, PATIENCE_LIMITED);
}

static long start_task(struct thread *thread, long number, uint64_t *arguments)
{
    long result = syscall_pass(thread, number, arguments);
    if (result > 0)
        waiters_add((pid_t)result, true);
    return result;
}

static long leave_runtime(struct thread *thread, long number, uint64_t *arguments)
{
    waiters_leave(thread, number != SYS_exit);
    long result = syscall_pass(thread, number, arguments);
    waiter_set(thread, WAITER_BUSY);
    return result;
}

long sockets_call(struct thread *thread, long number, uint64_t *arguments)
{
    const struct exchange *exchange = &watch.shared->exchange;
    if (exchange->verdict == VERDICT_END_RUN && thread->process->pid == exchange->pid &&
        !thread->is_ending)
        return watch_end_run(thread);
    switch (number) {
    case SYS_socket:
        if ((int)arguments[0] != AF_INET && (int)arguments[0] != AF_INET6)
            break;
        return socket_make((int)arguments[0], (int)arguments[1] & ~SOCKET_FLAGS,
                           (int)arguments[1] & SOCKET_FLAGS);
    case SYS_bind:
    case SYS_listen:
    case SYS_connect:
    case SYS_getsockname:
    case SYS_getpeername:
    case SYS_setsockopt:
    case SYS_getsockopt:
    case SYS_shutdown:
    case SYS_accept:
    case SYS_accept4:
    case SYS_write:
    case SYS_writev:
    case SYS_sendto:
    case SYS_sendmsg:
    case SYS_sendmmsg:
    case SYS_sendfile:
    case SYS_splice:
        return call_on_any(thread, number, arguments);
    case SYS_read:
    case SYS_readv:
    case SYS_recvfrom:
    case SYS_recvmsg:
    case SYS_recvmmsg:
        return call_read(thread, number, arguments);

    case SYS_epoll_ctl:
        return call_epoll_ctl(arguments);
    case SYS_close:
        epolls_forget((int)arguments[0]);
        break;
    case SYS_poll:
    case SYS_ppoll:
    case SYS_select:
    case SYS_pselect6:
    case SYS_epoll_wait:
    case SYS_epoll_pwait:
    case SYS_epoll_pwait2:
        return call_multiplexed(thread, number, arguments);
    case SYS_futex:
        return call_futex(thread, arguments);
    case SYS_nanosleep:
        return call_nanosleep(thread, arguments);
    case SYS_clock_nanosleep:
        return call_blocking(thread, number, arguments, PATIENCE_LIMITED);
    case SYS_rt_sigtimedwait:
        return call_blocking(thread, number, arguments, patience_by(arguments[2]));
    case SYS_semtimedop:
        return call_blocking(thread, number, arguments, patience_by(arguments[3]));
    case SYS_pause:
    case SYS_rt_sigsuspend:
    case SYS_wait4:
    case SYS_waitid:
    case SYS_msgrcv:
    case SYS_semop:
    case SYS_flock:
        return call_blocking(thread, number, arguments, PATIENCE_ENDLESS);

    case SYS_fork:
    case SYS_vfork:
    case SYS_clone:
    case SYS_clone3:
        return start_task(thread, number, arguments);
    case SYS_execve:
    case SYS_execveat:
    case SYS_exit:
    case SYS_exit_group:
        return leave_runtime(thread, number, arguments);
    default:
        break;
    }
    return syscall_pass(thread, number, arguments);
}
