/* The system calls that take connections and bytes from one of our sockets, or give it bytes. */
#include "harness/runtime/syscalls.h"
#include "harness/runtime/waiters.h"
#include "harness/runtime/waits.h"

#include <sys/uio.h>

#define LOOPBACK_INTERFACE 1

static size_t size_of(const union socket_address *address)
{
    return address->four.sin_family == AF_INET6 ? sizeof address->six : sizeof address->four;
}

bool address_read(union socket_address *address, uint64_t from, uint64_t size)
{
    *address = (union socket_address){.six = {0}};
    return (uint32_t)size >= sizeof address->four &&
           guest_read(address, from, MIN((uint32_t)size, sizeof *address));
}

long address_write(const union socket_address *address, uint64_t to, uint64_t size_at)
{
    socklen_t room, size = address ? (socklen_t)size_of(address) : 0;
    return !to || (guest_read(&room, size_at, sizeof room) &&
                   guest_write(to, address, MIN(room, size)) &&
                   guest_write(size_at, &size, sizeof size))
               ? 0
               : -EFAULT;
}

static long attempt_receive(struct wait *wait, bool may_block)
{
    struct msghdr *message = wait->context;
    int flags = message->msg_flags;
    long result =
        gate_syscall(SYS_recvmsg, (uint64_t[6]){wait->arguments[0], (uintptr_t)message,
                                                (uint32_t)flags | (may_block ? 0 : MSG_DONTWAIT)});
    if (failed(result))
        message->msg_flags = flags;
    return result;
}

/* The message's flags are those of the call, until it succeeds. */
static long receive(struct thread *thread, struct socket *socket, uint64_t *arguments,
                    struct msghdr *message)
{
    struct wait wait = {
        thread,
        SYS_recvmsg,
        arguments,
        attempt_receive,
        message,
        .patience = message->msg_flags & MSG_DONTWAIT ? PATIENCE_NONE : PATIENCE_ENDLESS};
    wait_include(&wait, socket, (int)arguments[0]);
    return wait_make(&wait);
}

long call_accept(struct thread *thread, struct socket *socket, long number, uint64_t *arguments)
{
    int flags = number == SYS_accept4 ? (int)arguments[3] : 0;
    struct stat file;
    if (!socket->listens || flags & ~(SOCK_NONBLOCK | SOCK_CLOEXEC))
        return -EINVAL;
    long result = receive(thread, socket, arguments, &(struct msghdr){0});
    if (failed(result) || failed(result = socket_make_connection(socket, flags)))
        return result;
    const struct socket *connection = socket_at((int)result, &file);
    address_write(connection ? &connection->remote : NULL, arguments[1], arguments[2]);
    return result;
}

/* Tells a server on the wildcard address where the datagram went. Returns the bytes written. */
static size_t write_packet_info(const struct socket *socket, const struct msghdr *message)
{
    union socket_address local = address_made_definite(socket->local);
    bool is_six = local.four.sin_family == AF_INET6;
    struct in_pktinfo four = {LOOPBACK_INTERFACE, local.four.sin_addr, local.four.sin_addr};
    struct in6_pktinfo six = {local.six.sin6_addr, LOOPBACK_INTERFACE};
    size_t size = is_six ? sizeof six : sizeof four;
    struct cmsghdr header = {CMSG_LEN(size), is_six ? IPPROTO_IPV6 : IPPROTO_IP,
                             is_six ? IPV6_PKTINFO : IP_PKTINFO};
    uint64_t to = (uintptr_t)message->msg_control;
    return socket->wants_packet_info && message->msg_controllen >= CMSG_LEN(size) &&
                   guest_write(to, &header, sizeof header) &&
                   guest_write(to + CMSG_LEN(0), is_six ? (void *)&six : &four, size)
               ? MIN(CMSG_SPACE(size), message->msg_controllen)
               : 0;
}

static const union socket_address *sender_to(const struct socket *socket)
{
    return socket->type == SOCK_STREAM ? NULL : &socket->remote;
}

static long receive_bytes(struct thread *thread, struct socket *socket, uint64_t *arguments,
                          struct msghdr *message)
{
    if (message->msg_flags & (MSG_ERRQUEUE | MSG_OOB))
        return -EAGAIN;
    if (socket->type == SOCK_STREAM && socket->role != SOCKET_CONNECTION)
        return -ENOTCONN;
    long result = receive(thread, socket, arguments, message);
    if (!failed(result) && socket->role != SOCKET_SILENT) {
        watch.shared->exchange.is_read = true;
        watch.shared->sightings.flags |= SEEN_READ;
        waiters_add(thread->tid, true);
    }
    return result;
}

static long receive_message(struct thread *thread, struct socket *socket, uint64_t *arguments,
                            int flags)
{
    struct msghdr given;
    if (!guest_read(&given, arguments[1], sizeof given))
        return -EFAULT;
    struct msghdr own = {
        .msg_iov = given.msg_iov, .msg_iovlen = given.msg_iovlen, .msg_flags = flags};
    long result = receive_bytes(thread, socket, arguments, &own);
    if (failed(result))
        return result;
    given.msg_flags = own.msg_flags;
    given.msg_controllen = write_packet_info(socket, &given);
    address_write(sender_to(socket), (uintptr_t)given.msg_name, (uintptr_t)&given.msg_namelen);
    return guest_write(arguments[1], &given, sizeof given) ? result : -EFAULT;
}

/* recvmmsg and sendmmsg may stop after one message. */
static long count_one_message(long size, uint64_t vector)
{
    uint32_t length = (uint32_t)size;
    if (failed(size))
        return size;
    return guest_write(vector + offsetof(struct mmsghdr, msg_len), &length, sizeof length)
               ? 1
               : -EFAULT;
}

long call_receive(struct thread *thread, struct socket *socket, long number, uint64_t *arguments)
{
    struct iovec piece = {(void *)arguments[1], arguments[2]};
    struct msghdr message = {.msg_iov = number == SYS_readv ? piece.iov_base : &piece,
                             .msg_iovlen = number == SYS_readv ? arguments[2] : 1,
                             .msg_flags = number == SYS_recvfrom ? (int)arguments[3] : 0};
    if (number == SYS_recvmsg)
        return receive_message(thread, socket, arguments, (int)arguments[2]);
    if (number == SYS_recvmmsg)
        return count_one_message(
            receive_message(thread, socket, arguments, (int)arguments[3] & ~MSG_WAITFORONE),
            arguments[1]);
    long result = receive_bytes(thread, socket, arguments, &message);
    if (number == SYS_recvfrom && !failed(result))
        address_write(sender_to(socket), arguments[4], arguments[5]);
    return result;
}

/* A peek does the waiting. */
long call_splice_from(struct thread *thread, struct socket *socket, uint64_t *arguments)
{
    struct iovec piece = {&(char){0}, 1};
    struct msghdr message = {.msg_iov = &piece, .msg_iovlen = 1, .msg_flags = MSG_PEEK};
    if (arguments[5] & SPLICE_F_NONBLOCK)
        message.msg_flags |= MSG_DONTWAIT;
    long result = receive_bytes(thread, socket, arguments, &message);
    return result > 0 ? gate_syscall(SYS_splice, arguments) : result;
}

long socket_reach_port(struct thread *thread, struct socket *socket, int descriptor,
                       const union socket_address *remote)
{
    if (port_of(remote) != watch.setup.port || watch.setup.is_udp != (socket->type == SOCK_DGRAM) ||
        socket->role != SOCKET_SILENT || sockets_have_server())
        return -ECONNREFUSED;
    if (wait_is_entry())
        return wait_serve(thread);
    if (!watch_is_in_run())
        return -ECONNREFUSED;
    if (watch.shared->exchange.is_offered)
        return wait_is_in_vain() ? watch_end_run(thread) : -ECONNREFUSED;
    long result = socket_pair_up(thread, socket, descriptor, SOCKET_CONNECTION);
    if (result)
        return result;
    socket->remote = *remote;
    socket_offer(socket);
    return 0;
}

/* Finds the bytes and their destination, which stays 0 if the call names none. */
static bool read_message(struct msghdr *message, long number, const uint64_t *arguments)
{
    if (number == SYS_sendmsg || number == SYS_sendmmsg)
        return guest_read(message, arguments[1], sizeof *message);
    if (number == SYS_writev)
        *message = (struct msghdr){.msg_iov = (void *)arguments[1], .msg_iovlen = arguments[2]};
    if (number == SYS_sendto) {
        message->msg_name = (void *)arguments[4];
        message->msg_namelen = (socklen_t)arguments[5];
    }
    return true;
}

/* Standard output may refuse what /dev/null takes, and that must not change the run. */
static long write_to_sink(const struct socket *socket, long number, uint64_t *arguments)
{
    size_t index = number == SYS_splice ? 2 : 0;
    arguments[index] = (uint64_t)sockets_sink(socket->role != SOCKET_SILENT);
    long result = gate_syscall(number, arguments);
    arguments[index] = (uint64_t)sockets_sink(false);
    return failed(result) ? gate_syscall(number, arguments) : result;
}

long call_send(struct thread *thread, struct socket *socket, long number, uint64_t *arguments)
{
    struct iovec piece = {(void *)arguments[1], arguments[2]};
    struct msghdr message = {.msg_iov = &piece, .msg_iovlen = 1};
    union socket_address remote = socket->remote;
    if (socket->type == SOCK_STREAM && socket->role != SOCKET_CONNECTION)
        return -ENOTCONN;
    if (number == SYS_sendfile || number == SYS_splice)
        return write_to_sink(socket, number, arguments);
    if (!read_message(&message, number, arguments))
        return -EFAULT;
    if (socket->role == SOCKET_SILENT) {
        if (message.msg_name)
            address_read(&remote, (uintptr_t)message.msg_name, message.msg_namelen);
        long result = socket_reach_port(thread, socket, (int)arguments[0], &remote);
        /* Only a connected socket hears that nobody is there. */
        if (result == SYSCALL_DONE || (result && !message.msg_name))
            return result;
    }
    long size = write_to_sink(socket, SYS_writev,
                              (uint64_t[6]){0, (uintptr_t)message.msg_iov, message.msg_iovlen});
    return number == SYS_sendmmsg ? count_one_message(size, arguments[1]) : size;
}
