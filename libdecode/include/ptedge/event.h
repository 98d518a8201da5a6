/* Events: what the packets say, read without the code. */
#ifndef PTEDGE_EVENT_H
#define PTEDGE_EVENT_H

#include "instruction.h"
#include "packet.h"

enum ptedge_event_type {
    PTEDGE_EVENT_TNT,            /* the outcomes of the next conditional branches and returns */
    PTEDGE_EVENT_TIP,            /* the next indirect branch went `to`; it may follow later TNTs */
    PTEDGE_EVENT_ENABLED,        /* tracing starts at `to` */
    PTEDGE_EVENT_DISABLED,       /* a branch, perhaps `to` a known address, ends tracing */
    PTEDGE_EVENT_ASYNC_DISABLED, /* an interrupt ends tracing before the instruction `at` */
    PTEDGE_EVENT_ASYNC_BRANCH,   /* an interrupt before the instruction `at` went `to` */
    PTEDGE_EVENT_OVERFLOW,       /* packets were lost; tracing goes on at `to`, or is off */
    PTEDGE_EVENT_STOP,           /* a stop filter ended tracing for good */
    PTEDGE_EVENT_EXEC_MODE,
    PTEDGE_EVENT_IFLAGS,
    PTEDGE_EVENT_TSX,
    PTEDGE_EVENT_PAGING,       /* the next instruction that can change CR3 did */
    PTEDGE_EVENT_ASYNC_PAGING, /* an interrupt did, or a PSB+ gives CR3 */
    PTEDGE_EVENT_VMCS,
    PTEDGE_EVENT_ASYNC_VMCS,
    PTEDGE_EVENT_PTWRITE,
    PTEDGE_EVENT_TICK, /* the time moved on at a branch; only the flow iterator has these */
    PTEDGE_EVENT_CBR,  /* the core's frequency is now `time.core_ratio` */
    PTEDGE_EVENT_MNT,
    PTEDGE_EVENT_TRIG,
    /* Power */
    PTEDGE_EVENT_EXSTOP,
    PTEDGE_EVENT_MWAIT,
    PTEDGE_EVENT_PWRE,
    PTEDGE_EVENT_PWRX,
    /* Event tracing; these use `cause` */
    PTEDGE_EVENT_INTERRUPT,
    PTEDGE_EVENT_IRET,
    PTEDGE_EVENT_SMI,
    PTEDGE_EVENT_RSM,
    PTEDGE_EVENT_SIPI,
    PTEDGE_EVENT_INIT,
    PTEDGE_EVENT_VMENTRY,
    PTEDGE_EVENT_VMEXIT,
    PTEDGE_EVENT_SHUTDOWN,
    PTEDGE_EVENT_UINTR,
    PTEDGE_EVENT_UIRET,
    PTEDGE_EVENT_SWINTR,
    PTEDGE_EVENT_SYSCALL,
};

struct ptedge_time {
    uint64_t tsc;                /* without `has_tsc`, it counts from the last sync */
    uint32_t lost_mtc, lost_cyc; /* packets that could not be used; the config may lack a rate */
    uint8_t core_ratio;          /* core clock : bus clock, or 0 if unknown */
    bool has_tsc;
};

struct ptedge_event {
    enum ptedge_event_type type;
    bool is_status; /* it restates how things are, as a PSB+ does, and changes nothing */
    bool has_at, has_to;
    uint64_t at;     /* the instruction at which it happened */
    uint64_t to;     /* where the flow goes on */
    uint64_t offset; /* of the packet that completed it, or of the next one */
    struct ptedge_time time;
    __extension__ union {
        struct {
            uint64_t bits; /* the oldest branch is bit count - 1 */
            uint8_t count;
        } tnt;
        bool resumed;          /* ENABLED, from the flow iterator: where the flow left off */
        enum ptedge_mode mode; /* EXEC_MODE */
        bool interrupts;       /* IFLAGS */
        uint64_t value;        /* the VMCS base; CBR's ratio; MNT's payload */
        struct {
            bool in_transaction, aborted;
        } tsx;
        struct {
            uint64_t cr3;
            bool non_root;
        } paging;
        struct {
            uint64_t payload;
            uint8_t bytes;
        } ptwrite;
        struct {
            uint16_t count; /* of instructions since the last event with an address */
            uint8_t vector;
            bool has_count, multiple; /* the flow iterator turns a count into `at` */
        } trig;
        struct {
            uint32_t hints, extensions;
        } mwait;
        struct {
            uint8_t state, sub_state;
            bool hardware;
        } pwre;
        struct {
            uint8_t last, deepest;
            bool interrupt, store, autonomous;
        } pwrx;
        struct {
            uint64_t cr2, exit_qualification, exit_reason;
            uint8_t vector;
            bool has_cr2, has_exit_qualification, has_exit_reason, has_vector;
        } cause;
    };
};

/* Options of the event and flow iterators. */
enum ptedge_option {
    PTEDGE_IFLAGS = 1 << 0, /* report the interrupt flag, which needs event tracing */
    /* For the flow iterator alone: */
    PTEDGE_TICKS = 1 << 1,
    PTEDGE_INSTRUCTIONS = 1 << 2, /* instructions in place of blocks */
    PTEDGE_END_ON_CALL = 1 << 3,  /* a direct call ends its block */
    PTEDGE_END_ON_JUMP = 1 << 4,  /* a direct jump does */
};

typedef struct ptedge_events ptedge_events;

/* An iterator over the events of `trace`, which must outlive it. `config` may be NULL. Sync first,
 * unless the trace is known to begin at a packet with tracing off. Returns NULL if out of memory.
 */
PTEDGE_API ptedge_events *ptedge_events_new(const void *trace, size_t size,
                                            const struct ptedge_config *config, unsigned options);
PTEDGE_API void ptedge_events_free(ptedge_events *events);

/* Starts afresh at a PSB+; `offset` serves PTEDGE_SYNC_AT only. Going backward leads to the start
 * of the current segment, or from there to the one before, and skips segments that are empty or
 * whose PSB+ is cut short. PTEDGE_END means that there is no more, and PTEDGE_ERROR_NO_SYNC that
 * there is none at `offset`; both leave the iterator as it was. After any other error the PSB+ is
 * damaged, and the next sync goes past it. */
PTEDGE_API enum ptedge_status ptedge_events_sync(ptedge_events *events, enum ptedge_sync how,
                                                 uint64_t offset);

/* Reads an event. PTEDGE_END and errors repeat until the next sync. */
PTEDGE_API enum ptedge_status ptedge_events_next(ptedge_events *events, struct ptedge_event *event);

/* The offset of the next packet or of the one at fault, and that of the last PSB read. */
PTEDGE_API uint64_t ptedge_events_offset(const ptedge_events *events);
PTEDGE_API uint64_t ptedge_events_sync_offset(const ptedge_events *events);

#endif
