#include "tests/bench/repack.h"

#include "base/array.h"
#include "libdecode/x86/x86.h"

#include <err.h>
#include <string.h>

#define TNT8_BITS 6
#define ALIGNMENT 8 /* CPUs pad so that an IP packet does not cross a multiple of this */
#define MAX_ITEM_BYTES 256

struct writer {
    struct packing packing;
    ARRAY(uint8_t) bytes;
    struct ptedge_packet tnt;
    struct ptedge_instruction last; /* size 0 at first; of no class once its outcome is written */
    uint64_t last_ip;
    size_t next_psb;
    bool is_enabled;
    unsigned short seed[3];
};

static void put(struct writer *writer, struct ptedge_packet packet)
{
    uint8_t bytes[PTEDGE_PACKET_MAX_SIZE];
    size_t size = ptedge_packet_encode(&packet, bytes), used = writer->bytes.count % ALIGNMENT;

    for (; !writer->packing.is_native && used && used + size > ALIGNMENT;
         used = (used + 1) % ALIGNMENT)
        writer->bytes.items[writer->bytes.count++] = 0;
    memcpy(writer->bytes.items + writer->bytes.count, bytes, size);
    writer->bytes.count += (uint32_t)size;
}

static void flush_bits(struct writer *writer)
{
    if (writer->tnt.tnt.count)
        put(writer, writer->tnt);
    writer->tnt = (struct ptedge_packet){.type = PTEDGE_PACKET_TNT8};
}

static void put_ip(struct writer *writer, enum ptedge_packet_type type, bool has_ip, uint64_t ip)
{
    uint64_t changed = writer->packing.is_native ? UINT64_MAX : ip ^ writer->last_ip;
    struct ptedge_packet packet = {.type = type, .ip = {0, PTEDGE_IP_SUPPRESSED}};

    if (has_ip) {
        unsigned bits = changed >> 32 ? 48 : changed >> 16 ? 32 : 16;
        packet.ip.bits = ip & ((UINT64_C(1) << bits) - 1);
        packet.ip.form = bits == 48   ? PTEDGE_IP_SIGNED_48
                         : bits == 32 ? PTEDGE_IP_UPDATE_32
                                      : PTEDGE_IP_UPDATE_16;
        writer->last_ip = ip;
    }
    flush_bits(writer);
    put(writer, packet);
}

static void put_mode(struct writer *writer, enum ptedge_mode mode)
{
    put(writer, (struct ptedge_packet){
                    .type = PTEDGE_PACKET_MODE_EXEC,
                    .exec = {.cs_l = mode == PTEDGE_MODE_64, .cs_d = mode == PTEDGE_MODE_32}});
}

static void put_psb(struct writer *writer, const struct ptedge_instruction *next)
{
    size_t period = writer->packing.psb_period;

    writer->next_psb = period == SIZE_MAX ? period
                                          : writer->bytes.count + period * 3 / 4 +
                                                (size_t)nrand48(writer->seed) % (period / 2);
    flush_bits(writer);
    put(writer, (struct ptedge_packet){.type = PTEDGE_PACKET_PSB});
    writer->last_ip = 0;
    put_mode(writer, next->mode);
    if (writer->is_enabled)
        put_ip(writer, PTEDGE_PACKET_FUP, true, next->location.address);
    put(writer, (struct ptedge_packet){.type = PTEDGE_PACKET_CBR, .value = 32});
    put(writer, (struct ptedge_packet){.type = PTEDGE_PACKET_PSBEND});
}

/* Writes how the last instruction led to `address`. */
static void put_outcome(struct writer *writer, uint64_t address)
{
    const struct ptedge_instruction *last = &writer->last;
    struct x86_instruction decoded;

    if (last->kind == PTEDGE_CLASS_CONDITIONAL) {
        bool taken = address != last->location.address + last->size;
        writer->tnt.tnt.bits = writer->tnt.tnt.bits << 1 | taken;
        if (++writer->tnt.tnt.count == TNT8_BITS || (taken && writer->packing.is_native))
            flush_bits(writer);
    } else if (last->kind > PTEDGE_CLASS_CONDITIONAL &&
               x86_decode(last->bytes, last->size, 0, last->mode, &decoded) == PTEDGE_OK &&
               !decoded.direct) {
        put_ip(writer, PTEDGE_PACKET_TIP, true, address);
    }
    writer->last.kind = PTEDGE_CLASS_OTHER;
}

static void put_instruction(struct writer *writer, const struct ptedge_instruction *next)
{
    put_outcome(writer, next->location.address);
    /* A PSB falls on any instruction, not just the first after a packet. */
    if (writer->bytes.count >= writer->next_psb &&
        (!writer->bytes.count || nrand48(writer->seed) % 8 == 0))
        put_psb(writer, next);
    if (!writer->is_enabled) {
        if (!writer->last.size)
            put_mode(writer, next->mode);
        put_ip(writer, PTEDGE_PACKET_TIP_PGE, true, next->location.address);
    }
    writer->is_enabled = true;
    writer->last = *next;
}

static void put_event(struct writer *writer, const struct ptedge_event *event)
{
    if (event->type == PTEDGE_EVENT_OVERFLOW || event->type == PTEDGE_EVENT_ASYNC_BRANCH)
        errx(EXIT_FAILURE, "cannot repack a trace with overflows or traced interrupts");
    if (event->type == PTEDGE_EVENT_ASYNC_DISABLED && writer->is_enabled &&
        !writer->packing.is_native) {
        put_outcome(writer, event->at);
        put_ip(writer, PTEDGE_PACKET_FUP, true, event->at);
    } else if (event->type != PTEDGE_EVENT_DISABLED || !writer->is_enabled) {
        return;
    }
    put_ip(writer, PTEDGE_PACKET_TIP_PGD, event->has_to, event->to);
    writer->last.kind = PTEDGE_CLASS_OTHER;
    writer->is_enabled = false;
}

struct trace_set repack(const struct trace_set *set, struct packing packing)
{
    ptedge_image *image = trace_set_image(set);
    ptedge_flow *flow =
        ptedge_flow_new(image, NULL, PTEDGE_INSTRUCTIONS, PTEDGE_DEFAULT_CACHE_SIZE);
    struct trace_set copy = *set;
    struct ptedge_item item;

    copy.traces = allocate(set->trace_count * sizeof *copy.traces);
    for (size_t i = 0; flow && i < set->trace_count; i++) {
        struct writer writer = {.packing = packing, .seed = {1, (unsigned short)i, 3}};
        ptedge_flow_set_trace(flow, set->traces[i].bytes, set->traces[i].size);
        enum ptedge_status status = ptedge_flow_sync(flow, PTEDGE_SYNC_FORWARD, 0);
        while (status == PTEDGE_OK && ARRAY_RESERVE(writer.bytes, MAX_ITEM_BYTES) &&
               (status = ptedge_flow_next(flow, &item)) == PTEDGE_OK) {
            if (item.type == PTEDGE_ITEM_INSTRUCTION)
                put_instruction(&writer, &item.instruction);
            else
                put_event(&writer, &item.event);
        }
        if (status != PTEDGE_END || !writer.bytes.items)
            errx(EXIT_FAILURE, "cannot repack %s: %s", set->name, ptedge_status_text(status));
        flush_bits(&writer);
        writer.bytes.items[writer.bytes.count] = LIBXDC_END_MARK;
        copy.traces[i] = (struct trace){writer.bytes.items, writer.bytes.count};
    }
    ptedge_flow_free(flow);
    ptedge_image_free(image);
    return copy;
}

void repack_free(struct trace_set *set)
{
    for (size_t i = 0; i < set->trace_count; i++)
        free(set->traces[i].bytes);
    free(set->traces);
}
