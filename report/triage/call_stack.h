/* A thread's call stack, kept by following its trace. It reads none of the target's memory, so it
 * stays true when that is destroyed. Addresses are as they ran. */
#ifndef REPORT_TRIAGE_CALL_STACK_H
#define REPORT_TRIAGE_CALL_STACK_H

#include "ptedge/flow.h"
#include "report/triage/code_files.h"

/* The instruction at which the flow left a function or the traced code. */
struct departure {
    enum ptedge_class kind; /* PTEDGE_CLASS_OTHER for an interruption before that instruction */
    uint64_t from;          /* 0 if no traced code has run */
    uint64_t before;        /* a jump that led to its block, as a tail call does to a stub; or 0 */
    uint64_t resume;        /* where the flow is to come back; or 0 */
};

/* The outermost backward branch that a function keeps taking. */
struct loop {
    uint64_t head, last_tick, turns;
};

/* A function that has not returned. */
struct activation {
    struct departure caller;
    uint64_t entry;
    struct loop loop;
    bool is_callback; /* untraced code or the kernel entered it */
};

/* The outermost first. */
typedef ARRAY(struct activation) activation_list;

/* The top of a stack as it once was, and where that was left. */
struct earlier_stack {
    activation_list top;
    struct departure left;
    uint64_t to, tick;
};

/* What stacks need to know of the code. Set `files`, and zero the rest when `image` changes. */
struct code_facts {
    struct code_files *files;
    ptedge_image *image;
    enum ptedge_mode mode;
    struct branch_fact {
        uint64_t address;
        uint8_t size;
        bool is_direct;
    } branches[1024];
    struct function_fact {
        uint64_t address, start, end; /* the last two are 0 if no function is known there */
    } functions[1024];
};

#define RESUME_BINS 1024

/* All zero is empty. */
struct call_stack {
    activation_list activations;
    uint64_t dropped; /* from the middle, which keeps memory bounded */
    uint64_t tick;    /* blocks so far */
    bool is_inside;   /* traced code is running; else `last` says how it stopped */
    bool is_pending;  /* the branch `last` has yet to arrive */
    struct departure last;

    /* The last call, jump or return, if no block has run since. */
    struct transfer {
        struct departure branch;
        uint64_t to;
        uint32_t depth; /* before it */
    } transfer;

    struct earlier_stack first_unwinding;
    struct earlier_stack stray_return; /* one that went where no call was made */
    bool stray_is_overwritten;         /* it went close to its place, as after a short overflow */
    uint32_t resumes[RESUME_BINS];     /* how many activations may resume at an address */
};

/* Each is false if out of memory. */
bool call_stack_follow(struct call_stack *stack, struct code_facts *facts,
                       const struct ptedge_item *item);

/* The flow went on to `address`, although no block ran there. */
bool call_stack_arrive(struct call_stack *stack, struct code_facts *facts, uint64_t address);

/* For the child of a fork, whose stack is empty. */
bool call_stack_inherit(struct call_stack *child, const struct call_stack *parent);

/* Leaves it empty. */
void call_stack_free(struct call_stack *stack);

#endif
