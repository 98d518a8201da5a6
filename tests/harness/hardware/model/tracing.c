/* Writes packets as a CPU does that traces user code alone. The last address and the mode are kept
 * from task to task and across stops, so a reader that drops bytes carelessly goes wrong. */
#include "ptedge/packet.h"
#include "tests/harness/hardware/model/model.h"

static struct tracing {
    size_t psb_period, since_psb;
    struct address_ranges filters;
    bool flowing; /* PacketEn */
    bool flips;
    uint64_t ip, last_ip;
    unsigned bits;
    struct ptedge_packet tnt;
} cpu;

static void put(struct ptedge_packet packet)
{
    uint8_t bytes[PTEDGE_PACKET_MAX_SIZE];
    size_t size = ptedge_packet_encode(&packet, bytes);
    if (size > 1)
        buffer_pad();
    buffer_write(bytes, size);
    cpu.since_psb += size;
}

static void flush_bits(void)
{
    if (cpu.tnt.tnt.count)
        put(cpu.tnt);
    cpu.tnt = (struct ptedge_packet){.type = PTEDGE_PACKET_TNT8};
}

static void put_bit(bool taken)
{
    cpu.tnt.tnt.bits = cpu.tnt.tnt.bits << 1 | (taken != cpu.flips);
    if (++cpu.tnt.tnt.count == 6)
        flush_bits();
}

/* An address of 0 is left out. */
static void put_ip(enum ptedge_packet_type type, uint64_t ip)
{
    uint64_t changed = ip ^ cpu.last_ip;
    enum ptedge_ip_form form = !ip             ? PTEDGE_IP_SUPPRESSED
                               : changed >> 32 ? PTEDGE_IP_SIGNED_48
                               : changed >> 16 ? PTEDGE_IP_UPDATE_32
                                               : PTEDGE_IP_UPDATE_16;
    flush_bits();
    put((struct ptedge_packet){.type = type, .ip = {ip, form}});
    if (ip)
        cpu.last_ip = ip;
}

static void put_mode(unsigned bits)
{
    cpu.bits = bits;
    put((struct ptedge_packet){.type = PTEDGE_PACKET_MODE_EXEC,
                               .exec = {.cs_l = bits == 64, .cs_d = bits == 32}});
}

static void put_psb(void)
{
    flush_bits();
    put((struct ptedge_packet){.type = PTEDGE_PACKET_PSB});
    cpu.since_psb = cpu.last_ip = cpu.bits = 0;
    put((struct ptedge_packet){.type = PTEDGE_PACKET_CBR, .value = 30});
}

static bool is_traced(uint64_t ip)
{
    for (size_t i = 0; i < cpu.filters.count; i++)
        if (ip - cpu.filters.items[i].start < cpu.filters.items[i].size)
            return true;
    return !cpu.filters.count;
}

void tracing_reset(uint64_t config)
{
    cpu = (struct tracing){.psb_period = (size_t)2048 << (config >> 24 & 15)};
    flush_bits();
}

void tracing_set_filters(const struct address_ranges *ranges)
{
    cpu.filters = *ranges;
}

void tracing_restart_psb(void)
{
    cpu.since_psb = cpu.psb_period;
}

void tracing_interrupt(void)
{
    if (cpu.flowing) {
        put_ip(PTEDGE_PACKET_FUP, cpu.ip);
        put_ip(PTEDGE_PACKET_TIP_PGD, 0);
    }
    cpu.flowing = false;
}

static void arrive(const struct tracee *thread)
{
    if (cpu.since_psb >= cpu.psb_period) {
        put_psb();
        if (cpu.flowing) {
            put_mode(thread->bits);
            put_ip(PTEDGE_PACKET_FUP, thread->ip);
        }
        put((struct ptedge_packet){.type = PTEDGE_PACKET_PSBEND});
    }
    if (cpu.flowing)
        return;
    if (cpu.bits != thread->bits)
        put_mode(thread->bits);
    put_ip(PTEDGE_PACKET_TIP_PGE, thread->ip);
    cpu.flowing = true;
}

void tracing_execute(const struct tracee *thread, uint64_t next_ip)
{
    enum branch_kind kind = thread->branch.kind;
    if (!is_traced(thread->ip))
        return;
    arrive(thread);
    cpu.ip = next_ip;
    cpu.flowing = kind != BRANCH_KERNEL && is_traced(next_ip);
    if (!cpu.flowing)
        put_ip(PTEDGE_PACKET_TIP_PGD, kind == BRANCH_KERNEL ? 0 : next_ip);
    else if (kind == BRANCH_CONDITIONAL)
        put_bit(next_ip != thread->ip + thread->branch.size);
    else if (kind == BRANCH_INDIRECT)
        put_ip(PTEDGE_PACKET_TIP, next_ip);
}

void tracing_cut_packet(void)
{
    static const uint8_t start_of_tip[] = {0x6d, 0x12, 0x34};
    flush_bits();
    buffer_write(start_of_tip, sizeof start_of_tip);
    cpu.flowing = false;
}

void tracing_flip_bits(void)
{
    cpu.flips = true;
}
