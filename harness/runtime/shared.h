/* What the runtime and ptedge share: the variable that starts it, and the trace memory.
 *
 * The target can write to this memory too, so ptedge reads each value once and checks it.
 */
#ifndef HARNESS_RUNTIME_SHARED_H
#define HARNESS_RUNTIME_SHARED_H

#include "harness/common/watch.h"
#include "harness/probes.h"

#include <limits.h>
#include <stdatomic.h>
#include <stdint.h>

/* "KEEPER FLAGS CACHE_KIB PATH", the last of the environment. */
#define RUNTIME_VARIABLE "PTEDGE_RUNTIME"

enum runtime_flag {
    RUNTIME_SERVE_AT_MAIN = 1 << 0,  /* become the fork server at main */
    RUNTIME_SERVE_AT_START = 1 << 1, /* ... at the program's first instruction */
    RUNTIME_SERVE_AT_ENTRY = 1 << 2, /* ... at the address that an answer gives, or when called */
    RUNTIME_SERVES = (1 << 3) - 1,
    RUNTIME_TRACE_GENERATED = 1 << 3,
    RUNTIME_FOLLOW_EXEC = 1 << 4,
    RUNTIME_IN_PLACE = 1 << 5,   /* write no packets, and translate nothing after the entry */
    RUNTIME_AFTER_EXEC = 1 << 6, /* the process had other code before */
    RUNTIME_PROBE = 1 << 7,      /* trace nothing, and put probes in the chosen modules */
};

/* A system call that no kernel has, by which a program of ours calls the runtime. */
#define RUNTIME_CALL 0x7075

enum runtime_call {
    RUNTIME_CALL_ENTRY,    /* serve here; returns 0 at the start of a run */
    RUNTIME_CALL_NEXT_RUN, /* in loop mode, returns 1 at the start of the next run; else 0 */
};

#define STREAM_COUNT 1024
#define STREAM_SIZE ((size_t)1 << 20)
#define LARGEST_BLOCK 448

/* Every IP packet has six bytes of address, and so depends on no packet before it. */
#define IP_PACKET_SIZE 7

enum stream_state {
    STREAM_FREE,
    STREAM_TAKEN,
    STREAM_WRITING,
    STREAM_ASKING, /* its thread waits until ptedge sets STREAM_WRITING again */
    STREAM_CLOSED, /* ptedge frees it once it is read */
};

/* A thread's packets. They hold no PAD, and a zero follows the last. So ptedge finds their end
 * even if the thread was killed with its position in a register. */
struct stream {
    _Alignas(32) _Atomic uint32_t state; /* a futex */
    _Atomic uint32_t size;               /* of the packets, while it is asking or closed */
    int32_t pid, tid;                    /* `pid` is the process that owns the address space */
};

/* PSB, MODE.Exec for 64 bits and PSBEND; then the mode again, for the first TIP.PGE. */
#define STREAM_START PSB_BYTES "\x99\x01\x02\x23\x99\x01"

enum request_kind {
    REQUEST_ROOM,    /* read the stream, which then starts again at its beginning */
    REQUEST_MAPPING, /* the file `text` is mapped as code */
    REQUEST_CODE,    /* `bytes` are about to run at `address` */
    REQUEST_FORK,    /* `child` has a copy of the address space, and waits for `child_stream` */
    REQUEST_EXEC,    /* the address space is new */
    REQUEST_SECCOMP, /* the target believes that it is confined */
    REQUEST_DETACH,  /* the process is no longer traced, as the target does what `text` says */
};

enum mapping_answer {
    MAPPING_UNTRACED,
    MAPPING_TRACED,
    MAPPING_UNREADABLE, /* ptedge cannot read the file, so it counts as generated code */
};

struct request {
    uint32_t kind, answer;
    uint64_t address, size, offset;
    uint64_t entry;             /* an answer: where in the mapping to serve, or 0 */
    uint64_t exits[MOST_EXITS]; /* likewise, where runs end */
    uint32_t generated; /* the number of the code's region, from 1; 0 if a file's was rewritten */
    uint32_t replaces;  /* other bytes were reported at some of these addresses */
    uint32_t arrival;   /* the branch to this code is within so many last bytes of the packets */
    int32_t child;
    uint32_t child_stream;
    uint8_t bytes[LARGEST_BLOCK];
    char text[PATH_MAX];
};

#define LESSON_COUNT (1u << 18)

/* A branch that a worker or a child had to translate. Those who outlive it translate it too. */
struct lesson {
    uint64_t target;
    uint64_t source; /* the block, for a direct branch */
    uint32_t exit;   /* of that block's */
    uint8_t way;
};

struct runtime_memory {
    _Alignas(4096) struct lesson lessons[LESSON_COUNT]; /* a ring */
    struct stream streams[STREAM_COUNT];
    struct request requests[STREAM_COUNT];
    struct probe_memory probing;
    _Atomic uint32_t started;
    _Atomic uint32_t streams_used; /* none from here on has been taken */
    _Atomic uint32_t no_stream;    /* a thread found them all taken */
    _Atomic uint32_t unfollowed;   /* the target started a program that is not traced */
    _Atomic uint32_t lesson_count;
};

/* The streams' bytes follow. */
#define STREAM_OFFSET(number) (sizeof(struct runtime_memory) + STREAM_SIZE * (number))

#endif
