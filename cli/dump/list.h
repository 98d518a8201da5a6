/* Lists the packets of a trace, with the time and the addresses that follow from them. */
#ifndef CLI_DUMP_LIST_H
#define CLI_DUMP_LIST_H

#include "cli/trace_parts.h"

enum dump_flag {
    DUMP_NO_SYNC = 1 << 0,
    DUMP_QUIET = 1 << 1,
    DUMP_NO_PAD = 1 << 2,
    DUMP_NO_TIMING = 1 << 3,
    DUMP_NO_CYC = 1 << 4,
    DUMP_NO_OFFSET = 1 << 5,
    DUMP_RAW = 1 << 6,
    DUMP_LAST_IP = 1 << 7,
    DUMP_EXEC_MODE = 1 << 8,
    DUMP_TIME = 1 << 9,
    DUMP_CALIBRATION = 1 << 10,
    DUMP_TIME_DELTA = 1 << 11,
    DUMP_NO_CALIBRATION = 1 << 12,
    DUMP_NO_WALL_CLOCK = 1 << 13,
    DUMP_KEEP_CALIBRATION = 1 << 14,
    DUMP_TRACK_TIME = 1 << 15,
};

/* Prints a fault among the packets. */
void dump_fault(uint64_t offset, const char *what, const char *why);

/* Lists the current part of `parts`. False if no packet was found. */
bool dump_list(struct trace_parts *parts, unsigned flags);

#endif
