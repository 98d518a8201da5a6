/* CHANNEL_WATCH: what ptedge asks the runtime to do at the target's system calls, and what the
 * runtime has seen there. The target can write to this memory too, so ptedge checks what it reads,
 * and writes the setup again for each root. */
#ifndef HARNESS_COMMON_WATCH_H
#define HARNESS_COMMON_WATCH_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#define MOST_EXITS 8
#define MOST_WAITERS 1024
#define MOST_EPOLL_CHANGES 64
#define MOST_PORTS_SEEN 8

/* A queued SIGBUS with this value makes a thread start its system call again. */
#define POKE_VALUE 0x70746567

struct watch_setup {
    uint16_t port; /* of --socket, or 0 */
    bool is_udp;
    bool serves_at_socket; /* the entry is where the target first waits for its input */
    bool fills_registers;
    uint8_t address_register, size_register; /* as instructions number them */
    bool has_exits;
    bool is_terminal; /* standard input is to seem one */
    bool looks;       /* fill in all of the sightings */
    uint64_t input_device, input_inode;
};

enum waiter_state {
    WAITER_BUSY,
    WAITER_SLEEPS,     /* with a time limit, and not for a served socket */
    WAITER_WAITS,      /* in any other way */
    WAITER_WANTS_MORE, /* from the connection */
    WAITER_FOREIGN,    /* it is dying, or runs another program: only the kernel knows */
};

/* A thread of any of the run's processes. */
struct waiter {
    _Atomic int32_t tid; /* 0 past the last */
    int32_t pid;
    _Atomic uint8_t state;
    bool is_involved; /* it has read input, or was started in this run */
};

/* What ptedge orders on finding every thread asleep. It then pokes one. */
enum verdict {
    VERDICT_NONE,
    VERDICT_HANG_UP,
    VERDICT_END_RUN,
};

/* One run's dealings with the served socket. */
struct exchange {
    int32_t pid; /* the process that makes the run; 0 before the entry */
    _Atomic bool is_offered, is_read, is_hung_up;
    _Atomic bool is_over;        /* the target has closed the connection, or asked for more */
    _Atomic bool is_feeding;     /* a lock */
    _Atomic uint8_t verdict;     /* enum verdict */
    _Atomic uint32_t vain_tries; /* calls that would have waited, had they been allowed to */
    _Atomic uint32_t panic_sleeps;
    _Atomic uint32_t wakings;
    uint64_t fed; /* bytes of the input that are in the connection */
};

/* Workers share their epoll sets, so each undoes what the one before it did. */
struct epoll_changes {
    _Atomic uint32_t count;
    struct epoll_change {
        int32_t set, descriptor;
    } items[MOST_EPOLL_CHANGES];
};

enum sighting {
    SEEN_READ_EARLY = 1 << 0, /* the input, before the entry */
    SEEN_READ = 1 << 1,       /* ... in a run */
    SEEN_TOUCHED = 1 << 2,    /* it was opened, measured or read */
    SEEN_STDIN_READ = 1 << 3, /* though the input is elsewhere */
    SEEN_TERMINAL = 1 << 4,
    SEEN_CHILD_WAITS = 1 << 5, /* for the served socket, before the entry */
    SEEN_FORK = 1 << 6,
    SEEN_EXEC = 1 << 7,
};

struct port_seen {
    uint16_t port;
    bool is_udp, is_remote;
};

struct sightings {
    _Atomic uint32_t flags;
    _Atomic int32_t call;  /* one more than the system call that the root is in, or 0 */
    uint64_t new_code;     /* the last chosen code that the root ran for the first time */
    uint64_t before_input; /* the same, when the input was first touched */
    char reader[256];      /* the program that first read it in a run */
    _Atomic uint32_t port_count;
    struct port_seen ports[MOST_PORTS_SEEN];
};

struct watch_memory {
    struct watch_setup setup;
    struct sightings sightings;
    struct epoll_changes epoll_changes;
    struct exchange exchange;
    uint64_t exit_function; /* if set, a run that the runtime ends calls this `_exit` for that */
    struct waiter waiters[MOST_WAITERS];
};

#endif
