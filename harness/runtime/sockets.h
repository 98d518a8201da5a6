/* --socket. Each Internet socket of the guest's is a Unix one with no address, so the kernel does
 * the waiting and nothing reaches a network. One that gets the input is half of a pair, whose other
 * half is ours. */
#ifndef HARNESS_RUNTIME_SOCKETS_H
#define HARNESS_RUNTIME_SOCKETS_H

#include "harness/runtime/watch.h"

#include <netinet/in.h>

union socket_address {
    struct sockaddr_in four; /* the family and the port are in the same place in both */
    struct sockaddr_in6 six;
};

enum socket_role {
    SOCKET_SILENT,     /* nothing ever comes */
    SOCKET_SERVED,     /* bound to the port: it gets the connection, or the datagram */
    SOCKET_CONNECTION, /* accepted, or a client's */
};

struct socket {
    uint64_t inode; /* which finds it under any descriptor */
    int descriptor; /* the first that it had */
    int peer;       /* our half, unless it is silent */
    int type;
    enum socket_role role;
    bool listens, wants_packet_info;
    union socket_address local, remote;
};

/* sockets.c */

/* Also has the kernel refuse the process, and all that it starts, any socket for a network. */
void sockets_open(void);

void sockets_save(void);
void sockets_restore(void);

/* NULL for any other descriptor. `file` is filled for all that are open. */
struct socket *socket_at(int descriptor, struct stat *file);

/* Each returns the descriptor. `flags` are SOCK_NONBLOCK and SOCK_CLOEXEC. */
long socket_make(int family, int type, int flags);
long socket_make_connection(const struct socket *listener, int flags);

/* Puts half of a pair in the place of a silent socket. */
long socket_pair_up(struct thread *thread, struct socket *socket, int descriptor,
                    enum socket_role role);

bool sockets_have_server(void);

/* Makes the socket readable, if this run has not yet had its input. Returns whether it did. */
bool socket_offer(struct socket *socket);

/* Writes as much more of the input to a connection as it takes. */
void socket_feed(const struct socket *socket);

/* Notes whether the target has closed the connection. */
void sockets_check_closed(void);

/* Where the target's writes go: ptedge's standard output, or nowhere. */
int sockets_sink(bool is_shown);

static inline uint16_t port_of(const union socket_address *address)
{
    return __builtin_bswap16(address->four.sin_port);
}

/* The address itself, but the loopback one for a wildcard. */
union socket_address address_made_definite(union socket_address address);

#define OTHER_PORT 49152

/* socket_calls.c */

long sockets_call(struct thread *thread, long number, uint64_t *arguments);

/* socket_transfers.c */

/* accept and accept4; every kind of read; a splice from a socket; every kind of write. */
long call_accept(struct thread *thread, struct socket *socket, long number, uint64_t *arguments);
long call_receive(struct thread *thread, struct socket *socket, long number, uint64_t *arguments);
long call_splice_from(struct thread *thread, struct socket *socket, uint64_t *arguments);
long call_send(struct thread *thread, struct socket *socket, long number, uint64_t *arguments);

/* Gives a client its reply. Returns 0, an error, or SYSCALL_DONE at the entry. */
long socket_reach_port(struct thread *thread, struct socket *socket, int descriptor,
                       const union socket_address *remote);

bool address_read(union socket_address *address, uint64_t from, uint64_t size);

/* `size_at` points at the room that there is, and gets the address's size. */
long address_write(const union socket_address *address, uint64_t to, uint64_t size_at);

#endif
