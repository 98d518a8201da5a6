/* The memory through which the plugin hands packets to the harness, which trusts none
 * of it.
 *
 * Each thread takes a slot. All of its trace is in the slot at every moment, so that the
 * trace of a process that was killed is whole too.
 */
#ifndef HARNESS_EMULATED_TRACE_MEMORY_H
#define HARNESS_EMULATED_TRACE_MEMORY_H

#include <limits.h>
#include <stdatomic.h>
#include <stdint.h>

#define TRACE_SLOTS 1024
#define TRACE_SLOT_SIZE 65536
#define PROCESS_LOG_SIZE 8192
#define NEW_BLOCKS (1u << 18)

enum slot_state {
    SLOT_FREE,
    SLOT_TAKEN,   /* not filled in yet */
    SLOT_WRITING, /* the harness may read up to `head` */
    SLOT_FULL,    /* the thread waits until the harness has read all and set SLOT_WRITING */
    SLOT_CLOSED,  /* the harness frees it once read */
    SLOT_ASKING,  /* it holds a struct mapping_question in place of packets; the thread waits */
    SLOT_TRACED,  /* the answers; the thread frees the slot */
    SLOT_UNTRACED,
};

struct slot {
    _Alignas(64) _Atomic uint32_t state; /* a futex */
    /* The byte at `head` is zero, or a TNT packet that may still grow. */
    _Atomic uint32_t head;
    int32_t pid, tid;
};

struct mapping_question {
    uint64_t address, size, offset;
    char path[PATH_MAX];
};

struct trace_memory {
    _Atomic uint32_t started;       /* the program has reached its first instruction */
    _Atomic uint32_t slots_used;    /* none from here on has been taken */
    _Atomic uint32_t no_slot;       /* a thread found them all taken */
    _Atomic uint32_t execs;         /* calls of execve that have not returned */
    _Atomic uint32_t writable_code; /* the target made traced code writable */
    struct slot slots[TRACE_SLOTS];
    _Atomic uint32_t process_log_count;
    _Atomic uint64_t
        process_log[PROCESS_LOG_SIZE]; /* a ring; the harness zeroes what it has read */
    /* From the workers to the fork server: addresses of blocks that they had to translate. */
    _Atomic uint32_t new_block_count;
    uint64_t new_blocks[NEW_BLOCKS];
    _Alignas(4096) uint8_t bytes[TRACE_SLOTS][TRACE_SLOT_SIZE];
};

/* Both parent and child call this after a fork, before anything else, as either may be first. The
 * fork server and its workers need not. */
static inline void trace_memory_log_fork(struct trace_memory *memory, int32_t parent, int32_t child)
{
    memory->process_log[memory->process_log_count++ % PROCESS_LOG_SIZE] =
        (uint64_t)(uint32_t)parent << 32 | (uint32_t)child;
}

/* Optional, once a process will write no more packets. */
static inline void trace_memory_log_exit(struct trace_memory *memory, int32_t pid)
{
    trace_memory_log_fork(memory, 0, pid);
}

#endif
