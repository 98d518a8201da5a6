/* The input of the flow target: CONFIG_BYTES, this header, the code, and then the trace. */
#ifndef FUZZ_FLOW_INPUT_H
#define FUZZ_FLOW_INPUT_H

#include <stdint.h>

enum code_source {
    CODE_BY_CALLBACK = 1 << 0,
    CODE_IN_SPACE = 1 << 1,
    CODE_PARTLY_TRACED = 1 << 2,
    CODE_AFTER_NOPS = 1 << 3, /* more of them than a block can hold */
};

struct flow_header {
    uint64_t address;
    uint16_t code_size, seam;
    uint8_t options; /* of enum ptedge_option */
    uint8_t source;  /* of enum code_source */
    uint8_t resyncs; /* a bit for each error: whether to resync, or to go to the next PSB */
    uint8_t syncs_backward;
};

#endif
