#include "tests/bench/random_set.h"

#include <stdlib.h>
#include <string.h>

#define CODE_ADDRESS 0x400000
#define CODE_PAGES 8
#define BLOCK_SIZE 8
#define BLOCK_COUNT (CODE_PAGES * PAGE_BYTES / BLOCK_SIZE)
#define BLOCKS_PER_INDIRECT_JUMP 32
#define PSB_PERIOD 4096
#define TNT8_BITS 6

struct walker {
    unsigned short seed[3];
    uint32_t targets[BLOCK_COUNT], block;
    struct trace trace;
};

static uint32_t random_below(struct walker *walker, uint32_t limit)
{
    return (uint32_t)((uint64_t)nrand48(walker->seed) * limit >> 31);
}

/* The last block is among these, so none falls through past the end. */
static bool is_indirect(uint32_t block)
{
    return (block + 1) % BLOCKS_PER_INDIRECT_JUMP == 0;
}

static void write_code(struct walker *walker, uint8_t *code)
{
    static const uint8_t test_and_jz[] = {0x85, 0xc0, 0x0f, 0x84}, jump_rax[] = {0xff, 0xe0};

    for (uint32_t block = 0; block < BLOCK_COUNT; block++, code += BLOCK_SIZE) {
        walker->targets[block] = random_below(walker, BLOCK_COUNT);
        uint32_t displacement = (walker->targets[block] - block - 1) * BLOCK_SIZE;
        memcpy(code, test_and_jz, sizeof test_and_jz);
        memcpy(code + sizeof test_and_jz, &displacement, sizeof displacement);
        if (is_indirect(block))
            memcpy(code, jump_rax, sizeof jump_rax);
    }
}

static void emit(struct walker *walker, struct ptedge_packet packet)
{
    walker->trace.size += ptedge_packet_encode(&packet, walker->trace.bytes + walker->trace.size);
}

static void emit_address(struct walker *walker, enum ptedge_packet_type type,
                         enum ptedge_ip_form form)
{
    emit(walker, (struct ptedge_packet){.type = type,
                                        .ip = {CODE_ADDRESS + walker->block * BLOCK_SIZE, form}});
}

static void emit_branches(struct walker *walker)
{
    struct ptedge_packet packet = {.type = PTEDGE_PACKET_TNT8};

    for (; packet.tnt.count < TNT8_BITS && !is_indirect(walker->block); packet.tnt.count++) {
        uint32_t taken = random_below(walker, 2);
        packet.tnt.bits = packet.tnt.bits << 1 | taken;
        walker->block = taken ? walker->targets[walker->block] : walker->block + 1;
    }
    if (packet.tnt.count)
        emit(walker, packet);
    if (is_indirect(walker->block)) {
        walker->block = random_below(walker, BLOCK_COUNT);
        emit_address(walker, PTEDGE_PACKET_TIP, PTEDGE_IP_UPDATE_16);
    }
}

struct trace_set random_set(size_t size)
{
    struct walker walker = {.seed = {1, 2, 3}, .trace.bytes = allocate(size + 2 * PSB_PERIOD)};
    uint64_t *addresses = allocate(CODE_PAGES * sizeof *addresses);
    uint8_t *code = allocate(CODE_PAGES * PAGE_BYTES);
    struct trace *trace = allocate(sizeof *trace);

    for (size_t page = 0; page < CODE_PAGES; page++)
        addresses[page] = CODE_ADDRESS + page * PAGE_BYTES;
    write_code(&walker, code);
    while (walker.trace.size < size) {
        size_t next_psb = walker.trace.size + PSB_PERIOD;
        emit(&walker, (struct ptedge_packet){.type = PTEDGE_PACKET_PSB});
        emit(&walker, (struct ptedge_packet){.type = PTEDGE_PACKET_MODE_EXEC, .exec.cs_l = true});
        emit_address(&walker, PTEDGE_PACKET_FUP, PTEDGE_IP_SIGNED_48);
        emit(&walker, (struct ptedge_packet){.type = PTEDGE_PACKET_PSBEND});
        while (walker.trace.size < next_psb)
            emit_branches(&walker);
    }
    *trace = walker.trace;
    return (struct trace_set){.name = "random",
                              .traces = trace,
                              .trace_count = 1,
                              .page_addresses = addresses,
                              .page_bytes = code,
                              .page_count = CODE_PAGES};
}
