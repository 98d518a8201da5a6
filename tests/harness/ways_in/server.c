/* usage: server tcp|udp 4|6 WAIT HANDLING
 * Listens on a loopback port, answers with the size of what came, and aborts on "BUG".
 * "HEAP" overflows a block that is never freed. */
#include <arpa/inet.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define PORT 47391

static const char *waiting, *handling;
static _Alignas(4096) char bytes[1 << 21];
static int jobs[2], set = -1;
static volatile char *kept;

static bool is(const char *one, const char *other)
{
    return strcmp(one, other) == 0;
}

static void await(int descriptor)
{
    struct epoll_event event = {.events = EPOLLIN | EPOLLONESHOT};
    fd_set readable;
    if (is(waiting, "poll")) {
        while (poll(&(struct pollfd){.fd = descriptor, .events = POLLIN}, 1, 600000) != 1)
            continue;
    } else if (is(waiting, "select")) {
        FD_ZERO(&readable);
        FD_SET(descriptor, &readable);
        if (select(descriptor + 1, &readable, NULL, NULL, NULL) != 1)
            exit(3);
    } else if (is(waiting, "epoll") || is(waiting, "nested")) {
        epoll_ctl(set, EPOLL_CTL_ADD, descriptor, &event);
        if (is(waiting, "nested"))
            poll(&(struct pollfd){.fd = set, .events = POLLIN}, 1, -1);
        if (epoll_wait(set, &event, 1, -1) != 1)
            exit(3);
        epoll_ctl(set, EPOLL_CTL_DEL, descriptor, NULL);
    } else if (is(waiting, "spin")) {
        while (poll(&(struct pollfd){.fd = descriptor, .events = POLLIN}, 1, 0) != 1)
            continue;
    }
}

static void parse(size_t size)
{
    if (size >= 3 && bytes[size - 3] == 'B' && bytes[size - 2] == 'U' && bytes[size - 1] == 'G')
        abort();
    if (size == 4 && memcmp(bytes, "HEAP", size) == 0 && (kept = malloc(size)))
        kept[size] = 1;
}

static ssize_t receive(int connection, size_t offset)
{
    if (!is(waiting, "splice"))
        return read(connection, bytes + offset, sizeof bytes - offset);
    ssize_t size = splice(connection, NULL, jobs[1], NULL, PIPE_BUF, 0);
    return size > 0 ? read(jobs[0], bytes + offset, (size_t)size) : size;
}

static void *handle(void *argument)
{
    int connection = (int)(intptr_t)argument;
    size_t size = 0;
    for (ssize_t got = 1; got > 0 && (!size || is(handling, "whole"));) {
        await(connection);
        got = receive(connection, size);
        size += got > 0 ? (size_t)got : 0;
    }
    if (is(handling, "sleepy"))
        usleep(20000);
    dprintf(connection, "got %zu\n", size);
    if (is(handling, "stubborn"))
        for (parse(size);; await(connection))
            recv(connection, bytes, 1, 0);
    if (!is(handling, "leaky"))
        close(connection);
    parse(size);
    return NULL;
}

static void *work(void *unused)
{
    for (intptr_t connection; read(jobs[0], &connection, sizeof connection) > 0;)
        handle((void *)connection);
    return unused;
}

static void *tick(void *unused)
{
    while (sleep(600) == 0)
        continue;
    return unused;
}

static void start(void *(*routine)(void *), intptr_t argument)
{
    pthread_t thread;
    if (pthread_create(&thread, NULL, routine, (void *)argument) || pthread_detach(thread))
        exit(4);
}

static void take_connection(int listener)
{
    struct sockaddr_in6 caller = {0};
    intptr_t connection = accept(listener, (void *)&caller, &(socklen_t){sizeof caller});
    if (connection < 0 || !caller.sin6_port)
        exit(5);
    if (is(handling, "thread") || is(handling, "sleepy")) {
        start(handle, connection);
    } else if (is(handling, "pool")) {
        if (write(jobs[1], &connection, sizeof connection) < 0)
            exit(4);
    } else if (is(handling, "fork")) {
        if (fork() == 0) {
            set = epoll_create1(0);
            handle((void *)connection);
            _exit(0);
        }
        close((int)connection);
    } else {
        handle((void *)connection);
    }
}

static void take_datagram(int socket)
{
    struct sockaddr_in6 caller = {0};
    socklen_t caller_size = sizeof caller;
    char reply[32];
    ssize_t size = recvfrom(socket, bytes, sizeof bytes, 0, (void *)&caller, &caller_size);
    if (size < 0 || !caller.sin6_port)
        exit(5);
    sendto(socket, reply, (size_t)sprintf(reply, "got %zd\n", size), 0, (void *)&caller,
           caller_size);
    parse((size_t)size);
}

static int call(int socket, const void *address, socklen_t size)
{
    if (connect(socket, address, size) != 0 || write(socket, "hello\n", 6) != 6)
        return 6;
    handle((void *)(intptr_t)socket);
    return 0;
}

int main(int argc, char **argv)
{
    if (argc != 5 || pipe(jobs) != 0)
        return 2;
    bool is_udp = is(argv[1], "udp"), is_six = is(argv[2], "6");
    struct sockaddr_in four = {AF_INET, htons(PORT), {htonl(INADDR_LOOPBACK)}, {0}};
    struct sockaddr_in6 six = {AF_INET6, htons(PORT), 0, IN6ADDR_LOOPBACK_INIT, 0};
    const void *address = is_six ? (void *)&six : &four;
    socklen_t size = is_six ? sizeof six : sizeof four;
    int own = socket(is_six ? AF_INET6 : AF_INET, is_udp ? SOCK_DGRAM : SOCK_STREAM, 0);
    waiting = argv[3];
    handling = argv[4];
    set = epoll_create1(0);
    if (is(handling, "whole")) /* as V8 does with its heap */
        madvise(bytes, sizeof bytes, MADV_DONTFORK);

    if (is(handling, "probe"))
        return own < 0 ? 10 : 11;
    if (is(handling, "client"))
        return call(own, address, size);
    if (bind(own, address, size) != 0 || (!is_udp && listen(own, 1) != 0))
        return 1;
    if (is(handling, "daemon") && fork() != 0)
        return 0;
    if (is(handling, "prefork") && fork() != 0)
        return wait(NULL) < 0;
    if (is(handling, "pool") || is(handling, "sleepy"))
        start(tick, 0);
    if (is(handling, "pool"))
        start(work, 0);
    for (;;) {
        await(own);
        (is_udp ? take_datagram : take_connection)(own);
    }
}
