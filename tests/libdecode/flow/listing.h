/* What the iterators make of a trace, as one line to compare.
 *
 * An event is NAME(PAYLOAD)@AT>TO/TSC, less what it lacks, after a = if it only restates a status.
 * A block is its instructions' addresses joined by commas, after a ? if it is speculative. An error
 * is its text in brackets. */
#ifndef TESTS_FLOW_LISTING_H
#define TESTS_FLOW_LISTING_H

#include "tests/libdecode/flow/words.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include <cmocka.h>

#define CODE_ADDRESS 0x1000
#define START "psb psbend mode64 pge:1000 "

/* 1000 jnz 1003; 1002 nop; 1003 jmp rax; 1005 int3; 1006 jz 1009; 1008 nop; 1009 syscall */
#define BRANCHES "75 01 90 ff e0 cc 74 01 90 0f 05"
/* 1000 nop; 1001 nop; 1002 nop; 1003 nop; 1004 syscall */
#define STRAIGHT "90 90 90 90 0f 05"

#define MISMATCH "[trace stream does not match query]"
#define BAD_CONTEXT "[unexpected packet context]"
#define NO_CODE "[no memory mapped at this address]"

#define assert_ok(call) assert_int_equal(call, PTEDGE_OK)

struct setup {
    const char *code;    /* hex, loaded at CODE_ADDRESS */
    ptedge_image *image; /* in place of that */
    struct ptedge_config config;
    unsigned options;
    bool shows_status; /* else such events, and the first of the mode, are left out */
    bool shows_time;
    bool resyncs; /* after an error */
};

/* Both start at the first PSB. The result lasts until the next call. */
const char *events_of(const struct setup *setup, const char *words);

/* This also asserts that blocks and instructions agree, whatever the cache holds. */
const char *flow_of(const struct setup *setup, const char *words);

/* The rest of an instruction iterator's items. */
const char *rest_of_flow(const struct setup *setup, ptedge_flow *flow);

void add_code(ptedge_image *image, const char *hex, uint64_t address,
              const struct ptedge_space *space);

#endif
