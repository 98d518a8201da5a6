/* How the harness, the keeper and our code inside the target talk.
 *
 * The keeper holds every channel at a fixed descriptor. The target inherits none: the agent and the
 * plugin open /proc/KEEPER/fd/N, which still works after a program has closed all its descriptors.
 * Control goes through pipes, so a target that overwrites memory cannot upset it.
 */
#ifndef HARNESS_COMMON_PROTOCOL_H
#define HARNESS_COMMON_PROTOCOL_H

#include "harness/common/fault.h"

#include <stdbool.h>
#include <stdint.h>

enum channel {
    CHANNEL_KEEPER = 200, /* a socket: a struct keeper_request, answered by an int32_t */
    CHANNEL_EVENTS,       /* a pipe of struct event, to the harness */
    CHANNEL_SERVER,       /* a pipe: one byte of enum worker_kind asks for a worker */
    CHANNEL_GO,           /* a pipe: one byte lets a waiting worker go on */
    CHANNEL_TRACE,        /* struct trace_memory */
    CHANNEL_INPUT,        /* an input in memory: a uint64_t size, then the bytes */
    CHANNEL_LAUNCH,       /* struct launch */
    CHANNEL_ERRORS,       /* takes standard error, to explain a failed start */
    CHANNEL_WATCH,        /* struct watch_memory */
    CHANNEL_HEAP,         /* struct heap_memory */
    CHANNEL_END,
};
#define CHANNEL_COUNT (CHANNEL_END - CHANNEL_KEEPER)
#define CHANNEL_PATH "/proc/%d/fd/%d"

enum keeper_command {
    KEEPER_SPAWN,   /* fork the root and hold it; the answer is its pid, or -errno */
    KEEPER_RELEASE, /* let it execute */
    KEEPER_SWEEP,   /* kill every orphan */
    KEEPER_MAP,     /* map CHANNEL_LAUNCH from the offset `address` to that address; 0 or -errno */
    KEEPER_UNMAP,
};

struct keeper_request {
    uint64_t command, address, size;
};

enum launch_flag {
    LAUNCH_KEEP_ERRORS = 1,
    LAUNCH_FIXED_ADDRESSES = 2,
};

/* Followed by strings: the file to execute, the arguments, the environment. */
struct launch {
    uint32_t flags, argument_count, variable_count;
};

/* "KEEPER HYPERCALLS LOAD_LATE ENTRY", the last being empty, "@HEXADECIMAL" or a symbol. */
#define AGENT_VARIABLE "PTEDGE_AGENT"

enum worker_kind {
    WORKER_ONCE,
    WORKER_SNAPSHOT,
    WORKER_LOOP,
};

enum event_type {
    EVENT_EXEC_FAILED,   /* keeper; the value is errno */
    EVENT_ROOT_EXITED,   /* keeper; the value is a wait status */
    EVENT_AT_ENTRY,      /* server; the value is its number of threads */
    EVENT_FORK_FAILED,   /* server; the value is errno */
    EVENT_WORKER_EXITED, /* server; the value is a wait status */
    EVENT_WORKER_READY,  /* worker; the value is the size of its snapshot in MiB */
    EVENT_RUN_DONE,      /* worker, which waits for the next; the value is a wait status */
    EVENT_FORKED,        /* worker, before EVENT_RUN_DONE: the run may have left orphans */
    EVENT_CANNOT_UNDO,   /* worker, which will exit; the value is an enum lasting_change */
    EVENT_UNLOADING,     /* worker, which waits in dlclose for the trace to be drained */
    EVENT_TRACE_READY,   /* any process: the trace memory wants reading */
    /* Any process, for itself or for a child that it has reaped: it dies of a fault or an abort, or
     * exits from inside the handler of one. The value is the signal. A run's first one counts. */
    EVENT_CRASHED,
    /* Any process, before it sends a signal, the value, to another `pid` or, with 0 or less, to a
     * group. To die of that signal is then no crash. */
    EVENT_SIGNAL_SENT,
    EVENT_WORKER_WORN, /* worker, before EVENT_RUN_DONE: a new one would be faster */
    EVENT_ALL_WAIT,    /* any process, under --socket: no thread of the run is busy */
    /* After EVENT_CRASHED, from its thread: `address` is word `value` of its struct fault. */
    EVENT_FAULT_WORD,
};

/* SIGILL, SIGTRAP, SIGABRT, SIGBUS, SIGFPE, SIGSEGV and SIGSYS. */
static inline bool is_crash_signal(int64_t number)
{
    return (number >= 4 && number <= 8) || number == 11 || number == 31;
}

/* The same, less SIGTRAP and SIGSYS, in whose handlers programs do ordinary work. */
static inline bool is_fault_signal(int64_t number)
{
    return is_crash_signal(number) && number != 5 && number != 31;
}

enum lasting_change {
    LASTING_NONE,
    LASTING_THREAD,
    LASTING_CHILD,
    LASTING_MAPPING,
    LASTING_DESCRIPTOR,
    LASTING_SETTING,
    LASTING_EXIT,
    LASTING_NO_SNAPSHOT,
    LASTING_DETACHED,
    LASTING_COUNT,
};

#define NO_SYSCALL 0 /* which is read, and never to blame */

#define EVENT_MAGIC 0xe7e9c1d5u

struct event {
    uint32_t magic, type;
    int32_t pid, value;
    /* Of EVENT_CRASHED, each 0 if unknown: the instruction that faulted, and its thread. */
    uint64_t address;
    int32_t tid;
    int32_t call; /* of EVENT_CANNOT_UNDO: the system call to blame, or NO_SYSCALL */
};

static inline void send_crash(void (*send)(struct event), struct event crash,
                              const struct fault *fault)
{
    union {
        struct fault fault;
        uint64_t words[FAULT_WORDS];
    } parts = {*fault};

    crash.type = EVENT_CRASHED;
    send(crash);
    crash.type = EVENT_FAULT_WORD;
    /* The first word last, so that a thread that is killed meanwhile claims nothing. */
    for (crash.value = FAULT_WORDS; crash.value--;)
        if ((crash.address = parts.words[crash.value]))
            send(crash);
}

#endif
