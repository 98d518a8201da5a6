/* Time from timing packets. The facts, such as how they combine and how SKL168 shows, come from
 * Intel's manual and errata sheets and from libipt. */
#include "libdecode/packet/clock.h"

#include <stdlib.h>

#define TMA_BITS 16
#define TMA_MASK ((UINT32_C(1) << TMA_BITS) - 1)

/* Under SKL168 the lost CYC is one of a counter that wraps at 4,096; this allows for jitter. */
#define CYCLES_IN_A_LOST_PACKET 0xf00
#define SLOWEST_MTC_THAT_SHOWS_A_LOSS 9

/* An MTC holds the eight bits of the crystal's count from this one up. */
static unsigned mtc_shift(const struct ptedge_config *config)
{
    return config->mtc_frequency & 0xf;
}

static uint32_t crystal_mask(const struct ptedge_config *config)
{
    return (UINT32_C(256) << mtc_shift(config)) - 1;
}

static uint32_t crystal_of(const struct ptedge_config *config, const struct ptedge_packet *mtc)
{
    return (uint32_t)mtc->value << mtc_shift(config);
}

/* The TSC ticks from one count to another, if the count wrapped at most once. */
static bool ticks_between(const struct ptedge_config *config, uint32_t from, uint32_t to,
                          uint64_t *ticks)
{
    if (!config->cpuid_15_eax || !config->cpuid_15_ebx)
        return false;
    *ticks = (uint64_t)((to - from) & crystal_mask(config)) * config->cpuid_15_ebx /
             config->cpuid_15_eax;
    return true;
}

static void set_rate(struct clock_calibration *calibration, uint64_t ticks, uint64_t cycles)
{
    calibration->rate = (ticks << CLOCK_RATE_SHIFT) / cycles;
    calibration->has_rate = true;
}

/* Outside a PSB+, a TSC may follow a time in which no cycles were counted. */
static void calibrate_by_tsc(struct clock_calibration *calibration, uint64_t tsc, bool in_header)
{
    if (in_header && calibration->tsc && calibration->cycles_since_tsc && !calibration->has_crystal)
        set_rate(calibration, (tsc - calibration->tsc) & CLOCK_TSC_MASK,
                 calibration->cycles_since_tsc);
    calibration->tsc = tsc;
    calibration->cycles_since_tsc = 0;
}

static bool looks_like_skl168(const struct clock_calibration *calibration,
                              const struct ptedge_config *config, uint32_t crystal, uint64_t ticks)
{
    uint32_t elapsed = (crystal - calibration->crystal) & crystal_mask(config);
    uint64_t with_lost_cycles = calibration->cycles_since_mtc + CYCLES_IN_A_LOST_PACKET;

    if (elapsed > UINT32_C(1) << mtc_shift(config))
        return true;
    return mtc_shift(config) <= SLOWEST_MTC_THAT_SHOWS_A_LOSS && calibration->has_rate &&
           (calibration->rate * with_lost_cycles) >> CLOCK_RATE_SHIFT < ticks;
}

static enum clock_fault calibrate_by_mtc(struct clock_calibration *calibration,
                                         const struct ptedge_config *config, uint32_t crystal)
{
    enum clock_fault fault = CLOCK_FINE;
    bool doubted = calibration->doubts_cycles;
    uint64_t ticks;

    calibration->doubts_cycles = false;
    if (calibration->has_crystal) {
        /* With no CYC yet, the period to be measured goes on. */
        if (!calibration->cycles_since_mtc)
            return CLOCK_FINE;
        if (!ticks_between(config, calibration->crystal, crystal, &ticks))
            fault = CLOCK_UNCONFIGURED;
        else if (!doubted || !looks_like_skl168(calibration, config, crystal, ticks))
            set_rate(calibration, ticks, calibration->cycles_since_mtc);
    }
    calibration->crystal = crystal;
    calibration->has_crystal = true;
    calibration->cycles_since_mtc = 0;
    return fault;
}

static enum clock_fault calibrate_by_cbr(struct trace_clock *clock,
                                         const struct ptedge_config *config, uint64_t ratio)
{
    /* Outside a PSB+, it says that the frequency has changed. */
    if (!clock->in_header)
        clock->calibration = (struct clock_calibration){0};
    if (!config->nominal_frequency)
        return CLOCK_FINE;
    if (!ratio)
        return CLOCK_ZERO_CBR;
    set_rate(&clock->calibration, config->nominal_frequency, ratio);
    return CLOCK_FINE;
}

static enum clock_fault clock_calibrate(struct trace_clock *clock,
                                        const struct ptedge_config *config,
                                        const struct ptedge_packet *packet)
{
    struct clock_calibration *calibration = &clock->calibration;

    switch (packet->type) {
    case PTEDGE_PACKET_PSB:
        calibration->doubts_cycles = config->errata & PTEDGE_SKL168;
        break;
    case PTEDGE_PACKET_OVF:
        *calibration = (struct clock_calibration){
            .rate = config->keep_calibration ? calibration->rate : 0,
            .has_rate = config->keep_calibration && calibration->has_rate,
        };
        break;
    case PTEDGE_PACKET_TSC:
        calibrate_by_tsc(calibration, packet->value, clock->in_header);
        break;
    case PTEDGE_PACKET_CYC:
        calibration->cycles_since_tsc += packet->value;
        calibration->cycles_since_mtc += packet->value;
        break;
    case PTEDGE_PACKET_MTC:
        return calibrate_by_mtc(calibration, config, crystal_of(config, packet));
    case PTEDGE_PACKET_CBR:
        return calibrate_by_cbr(clock, config, packet->value);
    default:
        break;
    }
    return CLOCK_FINE;
}

static void advance_to_tsc(struct trace_clock *clock, uint64_t tsc)
{
    clock->tsc = clock->tick_tsc = tsc;
    clock->since_tick = 0;
    clock->crystal = clock->lost_mtc = clock->lost_cyc = 0;
    clock->has_tsc = true;
    clock->has_tma = clock->has_crystal = false;
}

static enum clock_fault align_by_tma(struct trace_clock *clock, const struct ptedge_config *config,
                                     const struct ptedge_packet *packet)
{
    if (!clock->has_tsc || clock->has_tma)
        return CLOCK_STRAY_TMA;
    clock->has_tma = true;
    clock->tick_tsc -= packet->tma.fast_counter;
    clock->since_tick += packet->tma.fast_counter;
    clock->crystal = clock->crystal_at_cyc = packet->tma.ctc & crystal_mask(config);
    clock->has_crystal = crystal_mask(config) <= TMA_MASK;
    return CLOCK_FINE;
}

/* A slow MTC has higher bits than TMA gave. The latest count that fits both is the best guess. */
static uint32_t complete_tma(uint32_t tma, uint32_t mtc)
{
    return mtc - ((mtc - tma) & TMA_MASK);
}

static enum clock_fault advance_by_mtc(struct trace_clock *clock,
                                       const struct ptedge_config *config, uint32_t crystal)
{
    bool has_start = clock->has_crystal || clock->has_tma;
    uint32_t start = clock->has_crystal ? clock->crystal : complete_tma(clock->crystal, crystal);
    uint64_t ticks;

    /* Between TSC and TMA, an MTC cannot be placed; the next one makes up for it. */
    if (clock->has_tsc && !clock->has_tma)
        return CLOCK_FINE;
    if (clock->since_tick || clock->lost_cyc || !clock->has_crystal)
        clock->crystal_at_cyc = crystal;
    clock->crystal = crystal;
    clock->has_crystal = true;
    clock->since_tick = clock->lost_cyc = 0;
    if (!has_start)
        return CLOCK_FINE;
    if (!ticks_between(config, start, crystal, &ticks)) {
        clock->lost_mtc++;
        return CLOCK_UNCONFIGURED;
    }
    clock->tsc = clock->tick_tsc += ticks;
    return CLOCK_FINE;
}

static enum clock_fault advance_by_cyc(struct trace_clock *clock,
                                       const struct ptedge_config *config, uint64_t cycles)
{
    uint64_t rate = clock->calibration.rate, ticks;

    if (!rate) {
        clock->lost_cyc++;
        return CLOCK_UNCALIBRATED;
    }
    /* Cycles from before the last MTC are in the time already. */
    if (!clock->since_tick && clock->crystal != clock->crystal_at_cyc) {
        if (!ticks_between(config, clock->crystal_at_cyc, clock->crystal, &ticks))
            return CLOCK_UNCONFIGURED;
        uint64_t counted = (ticks << CLOCK_RATE_SHIFT) / rate;
        cycles -= counted < cycles ? counted : cycles;
    }
    clock->since_tick += (cycles * rate) >> CLOCK_RATE_SHIFT;
    clock->tsc = clock->tick_tsc + clock->since_tick;
    return CLOCK_FINE;
}

enum clock_fault clock_advance(struct trace_clock *clock, const struct ptedge_config *config,
                               const struct ptedge_packet *packet)
{
    switch (packet->type) {
    case PTEDGE_PACKET_PSB:
    case PTEDGE_PACKET_PSBEND:
    case PTEDGE_PACKET_OVF:
        clock->in_header = packet->type == PTEDGE_PACKET_PSB;
        return CLOCK_FINE;
    case PTEDGE_PACKET_TSC:
        advance_to_tsc(clock, packet->value);
        return CLOCK_FINE;
    case PTEDGE_PACKET_TMA:
        return align_by_tma(clock, config, packet);
    case PTEDGE_PACKET_MTC:
        return advance_by_mtc(clock, config, crystal_of(config, packet));
    case PTEDGE_PACKET_CYC:
        return advance_by_cyc(clock, config, packet->value);
    case PTEDGE_PACKET_CBR:
        if (!packet->value)
            return CLOCK_ZERO_CBR;
        clock->core_ratio = (uint8_t)packet->value;
        return CLOCK_FINE;
    default:
        return CLOCK_FINE;
    }
}

void clock_update(struct trace_clock *clock, const struct ptedge_config *config,
                  const struct ptedge_packet *packet)
{
    clock_calibrate(clock, config, packet);
    clock_advance(clock, config, packet);
}

struct trace_clock *clock_new(void)
{
    return calloc(1, sizeof(struct trace_clock));
}

struct clock_reading clock_read(struct trace_clock *clock, const struct ptedge_config *config,
                                const struct ptedge_packet *packet, bool calibrates)
{
    enum clock_fault calibration = calibrates ? clock_calibrate(clock, config, packet) : CLOCK_FINE;
    enum clock_fault time = clock_advance(clock, config, packet);

    return (struct clock_reading){
        calibration,    time,
        clock->tsc,     (double)clock->calibration.rate / (1 << CLOCK_RATE_SHIFT),
        clock->has_tsc, clock->calibration.has_rate};
}
