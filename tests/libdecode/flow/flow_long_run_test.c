/* Long runs of a random program, with caches of every size, against what is known to have run. */
#include "tests/libdecode/flow/listing.h"

#include <string.h>

#define CELLS 3000
#define CELL_SIZE 8
#define STEPS 60000
#define RETURN_STACK_DEPTH 64

/* The program is a row of cells, each of nops and then one branch. */
enum branch {
    CONDITIONAL,
    JUMP,
    CALL,
    RETURN,
    INDIRECT_JUMP,
    INDIRECT_CALL,
    BRANCH_KINDS
};

static const struct {
    uint8_t opcode[2], size;
    bool is_direct;
} encodings[] = {
    [CONDITIONAL] = {{0x0f, 0x85}, 6, true},
    [JUMP] = {{0xe9}, 5, true},
    [CALL] = {{0xe8}, 5, true},
    [RETURN] = {{0xc3}, 1, false},
    [INDIRECT_JUMP] = {{0xff, 0xe0}, 2, false},
    [INDIRECT_CALL] = {{0xff, 0xd0}, 2, false},
};

static struct {
    enum branch branch;
    unsigned target;
} cells[CELLS];

static struct {
    uint8_t trace[STEPS * 32];
    size_t size;
    struct ptedge_packet outcomes;
    unsigned deferred[64], deferred_count; /* TIPs that wait for the TNT to fill */
    unsigned returns[RETURN_STACK_DEPTH], depth;
    unsigned path[STEPS];
} run;

static unsigned random_below(unsigned limit)
{
    static uint64_t state = 1;

    state = state * 6364136223846793005u + 1442695040888963407u;
    return (unsigned)(state >> 33) % limit;
}

static uint64_t address_of(unsigned cell)
{
    return CODE_ADDRESS + (uint64_t)cell * CELL_SIZE;
}

/* Direct jumps and calls lead forward, so that every loop needs trace. */
static ptedge_image *make_program(void)
{
    static uint8_t code[CELLS][CELL_SIZE];
    ptedge_image *image = ptedge_image_new();

    memset(code, 0x90, sizeof code);
    for (unsigned i = 0; i < CELLS; i++) {
        enum branch branch =
            random_below(3) ? (enum branch)random_below(BRANCH_KINDS) : CONDITIONAL;
        cells[i].branch = branch = i + 2 >= CELLS ? INDIRECT_JUMP : branch;
        cells[i].target = branch == JUMP || branch == CALL ? i + 2 + random_below(CELLS - i - 2)
                                                           : random_below(CELLS);
        uint32_t displacement = (cells[i].target - i - 1) * CELL_SIZE;
        size_t size = encodings[branch].size, tail = encodings[branch].is_direct ? 4 : 0;
        memcpy(&code[i][CELL_SIZE - size], encodings[branch].opcode, size - tail);
        memcpy(code[i] + CELL_SIZE - tail, &displacement, tail);
    }
    assert_ok(ptedge_image_add_memory(image, code, sizeof code, CODE_ADDRESS, NULL, 0));
    return image;
}

static void put(struct ptedge_packet packet)
{
    run.size += ptedge_packet_encode(&packet, run.trace + run.size);
    if (!random_below(8))
        run.size += ptedge_packet_encode(&(struct ptedge_packet){.type = PTEDGE_PACKET_PAD},
                                         run.trace + run.size);
    if (!random_below(16))
        run.size += ptedge_packet_encode(&(struct ptedge_packet){.type = PTEDGE_PACKET_MTC},
                                         run.trace + run.size);
}

static void put_address(enum ptedge_packet_type type, unsigned cell)
{
    put((struct ptedge_packet){
        .type = type,
        .ip = {address_of(cell), random_below(2) ? PTEDGE_IP_UPDATE_16 : PTEDGE_IP_SIGNED_48}});
}

static void flush(void)
{
    run.outcomes.type = run.outcomes.tnt.count > 6 ? PTEDGE_PACKET_TNT64 : PTEDGE_PACKET_TNT8;
    if (run.outcomes.tnt.count)
        put(run.outcomes);
    run.outcomes = (struct ptedge_packet){0};
    for (unsigned i = 0; i < run.deferred_count; i++)
        put_address(PTEDGE_PACKET_TIP, run.deferred[i]);
    run.deferred_count = 0;
}

static void put_outcome(bool taken)
{
    run.outcomes.tnt.bits = run.outcomes.tnt.bits << 1 | taken;
    if (++run.outcomes.tnt.count == 47 || (run.outcomes.tnt.count == 6 && random_below(4)))
        flush();
}

static void put_target(unsigned cell, bool may_defer)
{
    run.deferred[run.deferred_count++] = cell;
    if (!may_defer || !run.outcomes.tnt.count || random_below(2))
        flush();
}

static void put_header(unsigned cell)
{
    flush();
    put((struct ptedge_packet){.type = PTEDGE_PACKET_PSB});
    put((struct ptedge_packet){.type = PTEDGE_PACKET_MODE_EXEC, .exec.cs_l = true});
    put_address(PTEDGE_PACKET_FUP, cell);
    put((struct ptedge_packet){.type = PTEDGE_PACKET_PSBEND});
    run.depth = 0;
}

static void push_return(unsigned cell)
{
    if (run.depth == RETURN_STACK_DEPTH)
        memmove(run.returns, run.returns + 1, --run.depth * sizeof *run.returns);
    run.returns[run.depth++] = cell;
}

static unsigned run_cell(unsigned cell)
{
    enum branch branch = cells[cell].branch;
    unsigned target = encodings[branch].is_direct ? cells[cell].target : random_below(CELLS);

    if (branch == CALL || branch == INDIRECT_CALL)
        push_return(cell + 1);
    if (branch == CONDITIONAL) {
        bool taken = random_below(2);
        put_outcome(taken);
        return taken ? target : cell + 1;
    }
    if (branch == RETURN && run.depth && random_below(8)) {
        put_outcome(true);
        return run.returns[--run.depth];
    }
    run.depth -= branch == RETURN && run.depth;
    if (!encodings[branch].is_direct)
        put_target(target, branch != RETURN);
    return target;
}

static void make_run(unsigned steps_between_headers)
{
    unsigned cell = 0;

    run.size = 0;
    for (unsigned step = 0; step < STEPS; step++) {
        if (step % steps_between_headers == 0)
            put_header(cell);
        run.path[step] = cell;
        cell = run_cell(cell);
    }
    put_header(cell);
}

static struct ptedge_item next_code(ptedge_flow *flow, bool *follows_event)
{
    struct ptedge_item item;

    for (*follows_event = false;; *follows_event = true) {
        assert_ok(ptedge_flow_next(flow, &item));
        if (item.type != PTEDGE_ITEM_EVENT)
            return item;
    }
}

static unsigned instructions_in(unsigned cell)
{
    return CELL_SIZE + 1u - encodings[cells[cell].branch].size;
}

static void expect_instructions(ptedge_flow *flow)
{
    bool follows_event;

    for (unsigned step = 0; step < STEPS; step++)
        for (unsigned i = 0; i < instructions_in(run.path[step]); i++)
            assert_int_equal(next_code(flow, &follows_event).instruction.location.address,
                             address_of(run.path[step]) + i);
}

static void expect_blocks(ptedge_flow *flow)
{
    bool follows_event, may_start = true;

    for (unsigned step = 0; step < STEPS;) {
        struct ptedge_block block = next_code(flow, &follows_event).block;
        unsigned count = 0, cell;
        assert_true(may_start || follows_event);
        assert_int_equal(block.start.address, address_of(run.path[step]));
        do {
            cell = run.path[step++];
            count += instructions_in(cell);
            may_start = cells[cell].branch != JUMP && cells[cell].branch != CALL;
        } while (count < block.count && !may_start);
        assert_int_equal(block.count, count);
        assert_int_equal(block.last, address_of(cell) + instructions_in(cell) - 1);
    }
}

static void every_cache_gives_what_ran(void **state)
{
    static const size_t sizes[] = {0, 400 << 10, PTEDGE_DEFAULT_CACHE_SIZE};
    static const unsigned header_periods[] = {STEPS, 200};
    ptedge_image *image = make_program();

    (void)state;
    for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i++) {
        ptedge_flow *blocks = ptedge_flow_new(image, NULL, 0, sizes[i]);
        ptedge_flow *instructions = ptedge_flow_new(image, NULL, PTEDGE_INSTRUCTIONS, sizes[i]);
        for (size_t k = 0; k < sizeof header_periods / sizeof *header_periods; k++) {
            make_run(header_periods[k]);
            ptedge_flow_set_trace(blocks, run.trace, run.size);
            expect_blocks(blocks);
            ptedge_flow_set_trace(instructions, run.trace, run.size);
            expect_instructions(instructions);
        }
        ptedge_flow_free(blocks);
        ptedge_flow_free(instructions);
    }
    ptedge_image_free(image);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_cache_gives_what_ran),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
