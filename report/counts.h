/* How often each instruction and branch of one module ran, and which input ran it first. Runs may
 * be added in any order; memory grows with the code that ran, and not with the runs. */
#ifndef REPORT_COUNTS_H
#define REPORT_COUNTS_H

#include "base/index.h"
#include "binary/cfg/cfg.h"

struct instruction_count {
    uint64_t address;
    uint64_t hits;
    uint32_t first_input; /* NO_INDEX until it has run */
    uint32_t next;        /* the id of the instruction that it falls into, once known */
    uint8_t size;         /* 0 if there is no instruction here */
    bool falls_through, starts_block, entered_from_outside;

    /* Of the run being added. */
    bool touched;
    int64_t arrivals, starts, run_hits;
};

struct branch_count {
    uint64_t from, to, hits;
    uint32_t module; /* the number of the one that `to` is in, or 0 for this one */
};

/* All zero is empty. An id is an index plus one. */
struct counts {
    ARRAY(struct instruction_count) instructions;
    ARRAY(struct branch_count) branches;
    struct index instruction_index, branch_index;
    ARRAY(uint32_t) touched;
    bool left_code; /* something ran where the binary has no code */
    bool out_of_memory;
};

enum arrival {
    ARRIVAL_BRANCH,  /* from this module, or by a return */
    ARRIVAL_FOREIGN, /* by a jump or call from another module */
    ARRIVAL_START,
    ARRIVAL_STOP,
};

/* A run is its arrivals and branches, then counts_end_run. */
void counts_arrive(struct counts *counts, const struct binary *binary, uint64_t address,
                   enum arrival arrival, uint64_t times);
void counts_branch(struct counts *counts, struct branch_count branch);

/* For a run that hung. A loop of direct jumps writes no packets, so its trace ends before it; this
 * adds one pass through any that the flow was bound for. */
void counts_enter_endless_loops(struct counts *counts, const struct binary *binary);

/* In a run that is not `whole`, the trace may have resumed anywhere, so starts mean nothing. */
void counts_end_run(struct counts *counts, const struct binary *binary, uint32_t input, bool whole);

/* NULL unless the instruction at `address` ran. */
const struct instruction_count *counts_find(const struct counts *counts, uint64_t address);
uint64_t counts_hits(const struct counts *counts, uint64_t address);
uint64_t counts_branch_hits(const struct counts *counts, uint64_t from, uint64_t to);

/* Recovers the binary's control-flow graph, with all that ran in it. */
bool counts_recover(const struct counts *counts, const struct binary *binary, struct cfg *cfg,
                    struct error *error);

void counts_free(struct counts *counts);

#endif
