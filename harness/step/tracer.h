/* Follows a tree of processes with ptrace, and single-steps the threads that the caller wants.
 *
 * All calls come from one thread, which must have no other children. Stepping resets a SIGTRAP
 * handler if that signal is blocked; nothing else is disturbed.
 */
#ifndef HARNESS_STEP_TRACER_H
#define HARNESS_STEP_TRACER_H

#include "harness/step/branch.h"

#include <stdbool.h>
#include <sys/types.h>

struct tracee {
    struct tracee *next;
    pid_t tid;
    bool wanted; /* to be stepped; a child starts as its parent is */
    void *data;  /* the caller's */

    /* The instruction that runs next, if `in_step`. */
    bool in_step;
    uint64_t ip;
    unsigned bits;
    uint8_t code[BRANCH_BYTES]; /* at least up to the byte after its opcode */
    struct branch branch;

    uint64_t breakpoint;      /* runs at full speed until here; 0 for none */
    uint64_t last_breakpoint; /* which other threads may have met too */
    uint8_t replaced_byte;
    bool announced, held; /* by its parent; stopped until then */
    bool running_free, stops_at_calls;
};

/* Any may be NULL. */
struct tracer_hooks {
    void (*born)(void *context, struct tracee *child, const struct tracee *parent);
    void (*did_execve)(void *context, struct tracee *thread);
    /* The instruction at `thread->ip` is about to be stepped. */
    void (*fetched)(void *context, struct tracee *thread);
    /* The instruction at `thread->ip` has run, all rounds of it if it has a REP prefix. */
    void (*stepped)(void *context, struct tracee *thread, uint64_t next_ip);
    /* A system call of a thread that is not stepped has returned. */
    void (*returned)(void *context, struct tracee *thread);
    /* A signal, or its end, takes the thread away before the instruction at `thread->ip`. */
    void (*diverted)(void *context, struct tracee *thread);
    /* `status` is as waitpid gives it. The thread is freed after this. */
    void (*ended)(void *context, struct tracee *thread, int status);
};

struct tracer {
    const struct tracer_hooks *hooks;
    void *context;
    struct tracee *threads;
};

/* Starts to follow a thread, without stepping it. It is killed if the caller's thread ends. Returns
 * NULL and sets errno on failure. */
struct tracee *tracer_attach(struct tracer *tracer, pid_t tid);

struct tracee *tracer_find(const struct tracer *tracer, pid_t tid);

/* Starts or stops stepping. Once this returns, a wanted thread runs nothing unseen. */
void tracer_want(struct tracee *thread, bool wanted);

/* From `did_execve` or `fetched`: lets the thread run unseen up to an address. False if no code is
 * there. */
bool tracer_skip_to(struct tracee *thread, uint64_t address);

/* From `did_execve`: the program's entry point, or 0. */
uint64_t tracer_entry_point(const struct tracee *thread);

/* Handles one stop or end of a thread. False if there was none: with `block`, if all have ended. */
bool tracer_advance(struct tracer *tracer, bool block);

#endif
