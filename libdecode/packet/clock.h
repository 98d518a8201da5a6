/* The time at a point of a trace, from its TSC, TMA, MTC, CYC and CBR packets.
 *
 * TSC gives the time outright. MTC counts a crystal clock, which TMA ties to the TSC. CYC counts
 * core cycles, whose length changes and must be calibrated against the other two.
 */
#ifndef LIBDECODE_PACKET_CLOCK_H
#define LIBDECODE_PACKET_CLOCK_H

#include "libdecode/tools.h"

#define CLOCK_RATE_SHIFT 8
#define CLOCK_TSC_MASK ((UINT64_C(1) << 56) - 1)

struct clock_calibration {
    uint64_t rate; /* TSC ticks a core cycle, shifted left by CLOCK_RATE_SHIFT */
    uint64_t tsc, cycles_since_tsc, cycles_since_mtc;
    uint32_t crystal;
    bool has_rate, has_crystal;
    bool doubts_cycles; /* SKL168, from a PSB to the next MTC */
};

/* All zero is the state before any packet. It may be copied. */
struct trace_clock {
    uint64_t tsc; /* the estimate; without `has_tsc`, it counts from the start of the trace */
    uint32_t lost_mtc, lost_cyc; /* packets that could not be used since the time was last exact */
    uint8_t core_ratio;          /* the last CBR, or 0 */
    bool has_tsc;

    uint64_t tick_tsc;       /* the time of the last crystal tick that we know of */
    uint64_t since_tick;     /* TSC ticks since then */
    uint32_t crystal;        /* the crystal's count at that tick, as far as MTC shows it */
    uint32_t crystal_at_cyc; /* ... and when the current count of cycles began */
    bool has_tma, has_crystal;
    bool in_header;
    struct clock_calibration calibration;
};

/* Takes any packet. */
void clock_update(struct trace_clock *clock, const struct ptedge_config *config,
                  const struct ptedge_packet *packet);

/* The second half of clock_update: it moves the time on, and calibrates nothing. */
enum clock_fault clock_advance(struct trace_clock *clock, const struct ptedge_config *config,
                               const struct ptedge_packet *packet);

#endif
