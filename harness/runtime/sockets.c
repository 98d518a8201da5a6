#include "harness/runtime/sockets.h"

#include "harness/runtime/channel.h"
#include "harness/runtime/descriptors.h"
#include "harness/runtime/epolls.h"
#include "harness/runtime/no_network.h"

#include <poll.h>
#include <unistd.h>

#define MOST_SOCKETS 1024
#define LARGEST_DATAGRAM 65507
#define AT_ONCE (MSG_DONTWAIT | MSG_NOSIGNAL)

static struct socket sockets[MOST_SOCKETS], saved[MOST_SOCKETS];
static _Atomic size_t count;
static size_t saved_count;
static int null_sink, shown_sink;

void sockets_open(void)
{
    if (!(runtime.flags & RUNTIME_AFTER_EXEC))
        forbid_network();
    null_sink = own_open("/dev/null", O_WRONLY);
    shown_sink = own_copy(STDOUT_FILENO);
}

int sockets_sink(bool is_shown)
{
    return is_shown && shown_sink >= 0 ? shown_sink : null_sink;
}

void sockets_save(void)
{
    saved_count = count;
    memcpy(saved, sockets, saved_count * sizeof *saved);
    epolls_save();
}

void sockets_restore(void)
{
    for (size_t i = 0; i < count; i++)
        if (sockets[i].role != SOCKET_SILENT &&
            (i >= saved_count || saved[i].role == SOCKET_SILENT))
            own_close(sockets[i].peer);
    count = saved_count;
    memcpy(sockets, saved, saved_count * sizeof *saved);
    /* The last run may not have taken what it was offered. */
    for (size_t i = 0; i < saved_count; i++)
        if (saved[i].role == SOCKET_SERVED)
            SYSCALL(recvfrom, saved[i].descriptor, NULL, 0, AT_ONCE, NULL, NULL);
    epolls_restore();
}

static uint64_t inode_of(int descriptor)
{
    struct stat file = {0};
    SYSCALL(fstat, descriptor, &file);
    return file.st_ino;
}

struct socket *socket_at(int descriptor, struct stat *file)
{
    if (SYSCALL(fstat, descriptor, file) != 0 || !S_ISSOCK(file->st_mode))
        return NULL;
    for (size_t i = count; i-- > 0;)
        if (sockets[i].inode == file->st_ino)
            return &sockets[i];
    return NULL;
}

static struct socket *find_closed(void)
{
    for (struct socket *socket = sockets; socket < sockets + count; socket++)
        if (socket->role == SOCKET_SILENT && inode_of(socket->descriptor) != socket->inode)
            return socket;
    return NULL;
}

static struct socket *add(struct socket socket)
{
    socket.inode = inode_of(socket.descriptor);
    runtime_lock();
    struct socket *place = count < MOST_SOCKETS ? &sockets[count] : find_closed();
    if (place)
        *place = socket;
    count += count < MOST_SOCKETS;
    runtime_unlock();
    if (!place)
        SYSCALL(close, socket.descriptor);
    return place;
}

long socket_make(int family, int type, int flags)
{
    long descriptor = SYSCALL(socket, AF_UNIX, SOCK_DGRAM | flags, 0);
    if (failed(descriptor))
        return descriptor;
    struct socket socket = {
        .descriptor = (int)descriptor, .type = type, .local.four.sin_family = (sa_family_t)family};
    return add(socket) ? descriptor : -ENFILE;
}

/* Returns the guest's half. */
static long make_pair(int type, int flags, int *peer)
{
    int halves[2] = {-1, -1};
    long result = SYSCALL(socketpair, AF_UNIX, type | flags, 0, halves);
    if (result)
        return result;
    runtime_lock();
    *peer = own_copy(halves[1]);
    runtime_unlock();
    SYSCALL(close, halves[1]);
    if (*peer >= 0)
        return halves[0];
    SYSCALL(close, halves[0]);
    return -EMFILE;
}

union socket_address address_made_definite(union socket_address address)
{
    static const struct in6_addr wildcard;
    if (address.four.sin_family == AF_INET && !address.four.sin_addr.s_addr)
        address.four.sin_addr.s_addr = __builtin_bswap32(INADDR_LOOPBACK);
    if (address.four.sin_family == AF_INET6 &&
        memcmp(&address.six.sin6_addr, &wildcard, sizeof wildcard) == 0)
        address.six.sin6_addr.s6_addr[15] = 1;
    return address;
}

static union socket_address caller_of(const struct socket *served)
{
    union socket_address address = address_made_definite(served->local);
    address.four.sin_port = __builtin_bswap16(OTHER_PORT);
    return address;
}

long socket_make_connection(const struct socket *listener, int flags)
{
    struct socket socket = {.type = SOCK_STREAM,
                            .role = SOCKET_CONNECTION,
                            .local = address_made_definite(listener->local),
                            .remote = caller_of(listener)};
    long descriptor = make_pair(SOCK_STREAM, flags, &socket.peer);
    socket.descriptor = (int)descriptor;
    if (failed(descriptor) || !add(socket))
        return failed(descriptor) ? descriptor : -ENFILE;
    socket_feed(&socket);
    return descriptor;
}

long socket_pair_up(struct thread *thread, struct socket *socket, int descriptor,
                    enum socket_role role)
{
    bool closes = SYSCALL(fcntl, descriptor, F_GETFD) & FD_CLOEXEC;
    long half = make_pair(role == SOCKET_CONNECTION ? socket->type : SOCK_DGRAM,
                          (int)SYSCALL(fcntl, descriptor, F_GETFL) & O_NONBLOCK, &socket->peer);
    if (failed(half))
        return half;
    uint64_t arguments[6] = {(uint64_t)half, (uint64_t)descriptor, closes ? O_CLOEXEC : 0};
    epolls_reapply(descriptor, EPOLL_CTL_DEL);
    if (call_on_descriptor(thread, SYS_dup3, arguments) == SYSCALL_RESTART)
        SYSCALL(dup3, half, descriptor, arguments[2]);
    epolls_reapply(descriptor, EPOLL_CTL_ADD);
    SYSCALL(close, half);
    socket->inode = inode_of(descriptor);
    socket->descriptor = descriptor;
    socket->role = role;
    return 0;
}

bool sockets_have_server(void)
{
    for (size_t i = 0; i < count; i++)
        if (sockets[i].role == SOCKET_SERVED)
            return true;
    return false;
}

bool socket_offer(struct socket *socket)
{
    if (!watch_is_in_run() || atomic_exchange(&watch.shared->exchange.is_offered, true))
        return false;
    if (socket->role == SOCKET_SERVED && socket->type == SOCK_DGRAM && !port_of(&socket->remote))
        socket->remote = caller_of(socket);
    /* For a listener, an empty datagram stands for the connection. */
    if (socket->role == SOCKET_SERVED || socket->type == SOCK_DGRAM)
        SYSCALL(sendto, socket->peer, watch.input + 1,
                socket->type == SOCK_DGRAM ? MIN(watch.input[0], LARGEST_DATAGRAM) : 0, AT_ONCE,
                NULL, 0);
    else
        socket_feed(socket);
    return true;
}

void socket_feed(const struct socket *socket)
{
    struct exchange *exchange = &watch.shared->exchange;
    uint64_t size = watch.input[0];
    if (socket->type != SOCK_STREAM || atomic_exchange(&exchange->is_feeding, true))
        return;
    if (exchange->fed < size) {
        long sent = SYSCALL(sendto, socket->peer, (const char *)(watch.input + 1) + exchange->fed,
                            size - exchange->fed, AT_ONCE, NULL, 0);
        exchange->fed += (uint64_t)MAX(sent, 0);
    }
    exchange->is_feeding = false;
}

void sockets_check_closed(void)
{
    for (size_t i = 0; i < count && !watch.shared->exchange.is_over; i++) {
        struct pollfd peer = {.fd = sockets[i].peer, .events = POLLRDHUP};
        if (sockets[i].role == SOCKET_CONNECTION && SYSCALL(poll, &peer, 1, 0) > 0)
            watch.shared->exchange.is_over = true;
    }
}
