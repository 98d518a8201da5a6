#include "fuzz/generator/packing.h"

#include "fuzz/generator/require.h"

#define CALL_DEPTH 64

struct call {
    uint64_t return_address;
    bool seen; /* it was in the trace */
};

struct cpu {
    struct stream stream;
    struct ptedge_config config;
    enum dialect dialect;
    bool compresses_returns, defers_tips;
    size_t psb_odds, event_odds; /* before each instruction */

    bool enabled, in_transaction;
    bool wrote_cr3;        /* since the last branch that needed a packet */
    enum ptedge_mode mode; /* the last one reported */
    uint64_t cr3;
    struct call calls[CALL_DEPTH];
    unsigned top, depth;
};

static bool one_in(struct cpu *cpu, size_t odds)
{
    return dice_one_in(&cpu->stream.dice, odds);
}

static void put(struct cpu *cpu, const struct ptedge_packet *packet)
{
    stream_packet(&cpu->stream, packet);
}

static void put_fup(struct cpu *cpu, const struct statement *at)
{
    stream_ip(&cpu->stream, PTEDGE_PACKET_FUP, at->address);
}

static void put_mode(struct cpu *cpu, enum ptedge_mode mode)
{
    put(cpu, PACKET(MODE_EXEC, .exec = {mode == PTEDGE_MODE_64, mode == PTEDGE_MODE_32, false}));
    cpu->mode = mode;
}

static void go_to(struct cpu *cpu, const struct statement *to)
{
    if (to->area->mode != cpu->mode || (!cpu->enabled && one_in(cpu, cpu->event_odds)))
        put_mode(cpu, to->area->mode);
    stream_ip(&cpu->stream, cpu->enabled ? PTEDGE_PACKET_TIP : PTEDGE_PACKET_TIP_PGE, to->address);
    cpu->enabled = true;
}

/* `to` is NULL where the CPU gives no address. */
static void disable(struct cpu *cpu, const struct statement *to)
{
    if (to)
        stream_ip(&cpu->stream, PTEDGE_PACKET_TIP_PGD, to->address);
    else
        put(cpu, BARE_PACKET(TIP_PGD));
    cpu->enabled = false;
}

/* A PSB+, which has no FUP if `at` is NULL. */
static void put_header(struct cpu *cpu, const struct statement *at)
{
    put(cpu, BARE_PACKET(PSB));
    if (cpu->stream.timing_odds)
        put(cpu, PACKET(CBR, .value = 32));
    put(cpu, PACKET(PIP, .pip = {cpu->cr3, false}));
    if (one_in(cpu, 4))
        put(cpu, PACKET(VMCS, .value = 0x5000));
    cpu->mode = PTEDGE_MODE_UNKNOWN;
    if (at) {
        put(cpu, PACKET(MODE_TSX, .tsx = {cpu->in_transaction, false}));
        put_mode(cpu, at->area->mode);
        put_fup(cpu, at);
    }
    put(cpu, BARE_PACKET(PSBEND));
    cpu->depth = 0;
}

static void enable(struct cpu *cpu, const struct statement *at)
{
    if (one_in(cpu, cpu->psb_odds)) {
        put_header(cpu, cpu->config.errata & PTEDGE_BDM70 ? at : NULL);
        cpu->mode = PTEDGE_MODE_UNKNOWN;
        /* libipt ignores all of the stray FUP, even as the base of the next address. */
        cpu->stream.has_last_ip = cpu->dialect != DIALECT_LIBIPT;
    }
    go_to(cpu, at);
}

/* The handler is not traced. */
static void put_interrupt(struct cpu *cpu, const struct statement *at)
{
    put_fup(cpu, at);
    disable(cpu, NULL);
    enable(cpu, at);
}

static void put_sleep(struct cpu *cpu, const struct statement *at)
{
    put(cpu, PACKET(MWAIT, .mwait = {0x20, 1}));
    put(cpu, PACKET(PWRE, .pwre = {1, 0, false}));
    put(cpu, PACKET(EXSTOP, .exstop = {true}));
    put_fup(cpu, at);
    put(cpu, PACKET(PWRX, .pwrx = {.last = 1, .deepest = 1, .interrupt = true}));
}

/* A PEBS record. Its items look like TNT packets. */
static void put_block(struct cpu *cpu, const struct statement *at)
{
    uint8_t bytes = one_in(cpu, 2) ? 4 : 8;
    bool has_ip = one_in(cpu, 2);

    put(cpu, PACKET(BBP, .bbp = {1, bytes}));
    for (uint8_t id = 0; id < 3; id++)
        put(cpu, PACKET(BIP, .bip = {dice_bits(&cpu->stream.dice) >> 32, id, bytes}));
    put(cpu, PACKET(BEP, .bep = {has_ip}));
    if (has_ip)
        put_fup(cpu, at);
}

/* Something that happens before the instruction `at`, and changes no edge. */
static void put_event(struct cpu *cpu, const struct statement *at)
{
    switch (dice_below(&cpu->stream.dice, cpu->dialect == DIALECT_LIBIPT ? 8 : 11)) {
    case 0:
    case 1:
    case 2:
        put_interrupt(cpu, at);
        break;
    case 3:
        put_fup(cpu, at);
        go_to(cpu, at);
        break;
    case 4:
        cpu->in_transaction = !cpu->in_transaction;
        put(cpu, PACKET(MODE_TSX, .tsx = {cpu->in_transaction, false}));
        put_fup(cpu, at);
        break;
    case 5:
        put_sleep(cpu, at);
        break;
    case 6:
        put(cpu, PACKET(CBR, .value = 8 + dice_below(&cpu->stream.dice, 40)));
        break;
    case 7:
        put(cpu, PACKET(MNT, .value = dice_bits(&cpu->stream.dice)));
        break;
    case 8:
        put_block(cpu, at);
        break;
    case 9:
        put(cpu, PACKET(TRIG, .trig = {.vector = 1, .ip = true, .has_count = true}));
        put_fup(cpu, at);
        break;
    default: /* a page fault under event tracing */
        put(cpu, PACKET(EVD, .evd = {at->address, 0}));
        put(cpu, PACKET(CFE, .cfe = {1, 14, false}));
        put_interrupt(cpu, at);
    }
}

static void put_signal(struct cpu *cpu, const struct move *last, const struct statement *handler)
{
    const struct statement *at = last->to;

    if (!in_filters(last->from) && in_filters(at))
        enable(cpu, at);
    if (!in_filters(at) || !in_filters(handler))
        cpu->depth = 0;
    if (!cpu->enabled)
        return;
    bool aborts = cpu->in_transaction;
    if (aborts)
        put(cpu, PACKET(MODE_TSX, .tsx = {false, true}));
    cpu->in_transaction = false;
    put_fup(cpu, at);
    if (in_filters(handler) && (aborts || one_in(cpu, 2)))
        go_to(cpu, handler);
    else
        disable(cpu, NULL);
}

static bool awaits_return_to(const struct cpu *cpu, uint64_t address)
{
    for (unsigned i = 0; i < cpu->depth; i++)
        if (cpu->calls[(cpu->top - i) % CALL_DEPTH].seen)
            return cpu->calls[(cpu->top - i) % CALL_DEPTH].return_address == address;
    return false;
}

/* Keeps the CPU's stack of calls, and says whether the move is a compressed return. Calls and
 * returns outside the filters are not in the trace. A decoder can only assume that they nest, so
 * where they do not, the model takes its freedom to compress no return to an earlier call. */
static bool track_calls(struct cpu *cpu, const struct move *move)
{
    bool inside = in_filters(move->from), stays = inside == in_filters(move->to);
    bool nests = inside || stays || !awaits_return_to(cpu, move->to->address), compressed = false;

    if (move->from->kind == RETURN && cpu->depth) {
        struct call call = cpu->calls[cpu->top-- % CALL_DEPTH];
        bool matches = call.seen && call.return_address == move->to->address;
        cpu->depth--;
        compressed = cpu->compresses_returns && matches && inside && stays &&
                     !one_in(cpu, cpu->stream.long_form_odds);
        nests = call.seen == in_filters(move->to) && (stays || inside || matches) &&
                (compressed || cpu->dialect != DIALECT_LIBIPT);
    }
    if (!nests || (!stays && cpu->dialect == DIALECT_LIBIPT))
        cpu->depth = 0;
    if (is_call(move->from) && (stays || cpu->dialect != DIALECT_LIBIPT)) {
        cpu->calls[++cpu->top % CALL_DEPTH] = (struct call){move->from[1].address, inside};
        cpu->depth += cpu->depth < CALL_DEPTH;
    }
    return compressed;
}

static bool may_defer(const struct cpu *cpu, const struct move *move)
{
    return cpu->defers_tips && move->to->area->mode == cpu->mode &&
           (move->from->kind != RETURN ||
            (cpu->config.no_return_compression && cpu->dialect != DIALECT_LIBIPT));
}

static void put_instruction(struct cpu *cpu, const struct move *move, bool compressed)
{
    const struct statement *from = move->from;

    if (from->kind == SYSTEM_CALL) {
        disable(cpu, NULL);
    } else if (!in_filters(move->to)) {
        disable(cpu, !needs_packet(from) && cpu->config.errata & PTEDGE_SKL014 ? NULL : move->to);
    } else if (from->kind == CONDITIONAL || compressed) {
        stream_bit(&cpu->stream, move->taken || compressed);
    } else if (needs_packet(from) && may_defer(cpu, move)) {
        stream_deferred_tip(&cpu->stream, move->to->address);
    } else if (needs_packet(from)) {
        go_to(cpu, move->to);
    } else if (from->kind == WRITE_CR3) {
        cpu->cr3 ^= FIRST_CR3 ^ SECOND_CR3;
        put(cpu, PACKET(PIP, .pip = {cpu->cr3, false}));
    } else if (from->kind == PTWRITE) {
        bool has_ip = one_in(cpu, 2);
        put(cpu, PACKET(PTW, .ptw = {0x82028202, 4, has_ip}));
        if (has_ip)
            put_fup(cpu, from);
    }
}

static void put_move(struct cpu *cpu, const struct move *move)
{
    if (in_filters(move->from) && !cpu->enabled)
        enable(cpu, move->from);
    if (one_in(cpu, cpu->psb_odds))
        put_header(cpu, cpu->enabled ? move->from : NULL);
    if (cpu->enabled && one_in(cpu, cpu->event_odds))
        put_event(cpu, move->from);
    /* A TIP.PGD with no address could also belong to the write of CR3, so something parts them. */
    if (cpu->enabled && cpu->wrote_cr3 &&
        (move->from->kind == SYSTEM_CALL || !in_filters(move->to)))
        put_interrupt(cpu, move->from);
    cpu->wrote_cr3 = move->from->kind == WRITE_CR3 || (cpu->wrote_cr3 && !needs_packet(move->from));
    bool compressed = track_calls(cpu, move);
    if (cpu->enabled)
        put_instruction(cpu, move, compressed);
}

/* `at` is the first instruction after the overflow, or NULL if the run ends in it. */
static void put_overflow(struct cpu *cpu, const struct statement *at)
{
    put(cpu, BARE_PACKET(OVF));
    cpu->depth = 0;
    cpu->enabled = at && in_filters(at);
    if (cpu->enabled)
        put_fup(cpu, at);
}

static void set_filters(struct ptedge_config *config, const struct sample *sample)
{
    for (uint32_t i = 0; i < sample->area_count; i++) {
        const struct area *area = &sample->areas[i];
        if (area->kind != AREA_FILTERED)
            config->filters[i] = (struct ptedge_filter){PTEDGE_FILTER_TRACE, area->address,
                                                        area->address + area->size - 1};
    }
}

/* About half of the packings have no randomness, so that their bytes repeat as the run does. */
static struct cpu choose_cpu(const struct sample *sample, enum dialect dialect, struct dice dice)
{
    static const size_t odds[] = {0, 0, 2, 16, 128, 1024}, timing_odds[] = {0, 0, 1, 3, 50};
    static const unsigned capacities[] = {6, 6, 6, 47, 47, 1, 20};
    struct cpu cpu = {.dialect = dialect, .cr3 = FIRST_CR3};
    size_t noise = dice_below(&dice, 2);

    cpu.compresses_returns = !dice_one_in(&dice, 3);
    cpu.defers_tips = dice_one_in(&dice, 2);
    cpu.psb_odds = DICE_PICK(&dice, odds) * (noise ? 2 : 64);
    cpu.event_odds = noise * DICE_PICK(&dice, odds);
    cpu.stream.padding_odds = noise * DICE_PICK(&dice, odds);
    cpu.stream.long_form_odds = noise * DICE_PICK(&dice, odds);
    cpu.stream.timing_odds = DICE_PICK(&dice, timing_odds);
    cpu.stream.tnt_capacity = DICE_PICK(&dice, capacities);
    cpu.config = (struct ptedge_config){
        .cpuid_15_eax = 2, .cpuid_15_ebx = 168, .mtc_frequency = 3, .nominal_frequency = 20};
    cpu.config.no_return_compression = !cpu.compresses_returns && dice_one_in(&dice, 2);
    cpu.config.no_deferred_tips = !cpu.defers_tips && noise;
    if (dice_one_in(&dice, 3))
        cpu.config.errata |= PTEDGE_BDM70;
    if (dice_one_in(&dice, 3))
        cpu.config.errata |= PTEDGE_SKL014;
    if (cpu.config.errata & PTEDGE_SKL014 || dice_one_in(&dice, 2))
        set_filters(&cpu.config, sample);
    cpu.stream.dice = dice;
    return cpu;
}

/* A branch that needs a packet is proved once that is written. */
static void note_milestone(struct packing *packing, const struct cpu *cpu, const struct move *move,
                           size_t moves)
{
    if (!in_trace(move) || !needs_packet(move->from) || cpu->stream.bit_count)
        return;
    REQUIRE(ARRAY_RESERVE(packing->milestones, 1));
    packing->milestones.items[packing->milestones.count++] =
        (struct milestone){cpu->stream.trace.bytes.count, moves};
}

struct packing packing_generate(const struct execution *execution, enum dialect dialect,
                                struct dice dice)
{
    struct cpu cpu = choose_cpu(execution->sample, dialect, dice);
    const struct move *end = execution->moves + execution->count;
    struct packing packing = {.config = cpu.config};

    cpu.enabled = one_in(&cpu, 2);
    put_header(&cpu, cpu.enabled ? execution->moves->from : NULL);
    for (const struct move *move = execution->moves; move < end; move++) {
        const struct move *next = move + 1 < end ? move + 1 : NULL;
        if (!move->lost) {
            put_move(&cpu, move);
            note_milestone(&packing, &cpu, move, (size_t)(move + 1 - execution->moves));
            if (next && next->from != move->to)
                put_signal(&cpu, move, next->from);
        } else if (!next || !next->lost) {
            put_overflow(&cpu, next ? next->from : NULL);
            packing.overflows++;
        }
    }
    if (cpu.enabled) {
        put_fup(&cpu, end[-1].to);
        disable(&cpu, NULL);
    }
    packing.trace = cpu.stream.trace;
    return packing;
}
