/* Any bytes as an ELF file or as raw code, searched for functions and blocks. What is found must be
 * what the report's writers rely on. */
#include "binary/cfg/cfg.h"
#include "fuzz/target.h"

#include <string.h>

#define RAW_ADDRESS 0x1000
#define MAX_OBSERVED 4

/* Traces are untrusted too, so what ran may be anywhere in the code. */
static struct observations choose_observations(const struct binary *binary, struct dice *dice)
{
    struct observations observed = {0};
    struct x86_instruction instruction;

    for (uint32_t i = 0; i < binary->code.count && i < MAX_OBSERVED; i++) {
        const struct binary_range *code = &binary->code.items[i];
        uint64_t stride = code->size / MAX_OBSERVED + 1;
        for (uint64_t at = dice_below(dice, 2) * stride; at < code->size;
             at += 1 + dice_below(dice, 2 * stride)) {
            uint64_t address = code->address + at;
            if (!binary_decode(binary, address, &instruction))
                continue;
            REQUIRE(ARRAY_PUSH(observed.instructions,
                               (struct observed_instruction){address, !dice_one_in(dice, 4), !at}));
            if (instruction.kind > PTEDGE_CLASS_CONDITIONAL && !instruction.direct)
                REQUIRE(ARRAY_PUSH(observed.jumps,
                                   (struct jump){address, observed.instructions.items->address}));
        }
    }
    return observed;
}

static void check_block(const struct binary *binary, const struct cfg *cfg,
                        const struct basic_block *block)
{
    struct x86_instruction instruction = {0};
    uint64_t size = 0;

    REQUIRE(block == cfg->blocks.items || block[-1].address < block->address);
    for (uint32_t i = 0; i < block->instructions; i++, size += instruction.size) {
        REQUIRE(instruction.kind < PTEDGE_CLASS_CONDITIONAL);
        REQUIRE(binary_decode(binary, block->address + size, &instruction));
    }
    REQUIRE(size && size == block->size);
    REQUIRE(instruction.size == block->last_size && instruction.kind == block->kind);
    REQUIRE(block->first_successor + block->successor_count <= cfg->successors.count);
}

static void check_cfg(const struct binary *binary, const struct cfg *cfg)
{
    uint32_t block = 0;

    for (uint32_t i = 0; i < cfg->functions.count; i++) {
        const struct function *function = &cfg->functions.items[i];
        REQUIRE(function->first_block == block && function->block_count);
        REQUIRE(!function->symbol || strlen(function->symbol) < UINT32_MAX);
        for (; block < function->first_block + function->block_count; block++) {
            REQUIRE(block < cfg->blocks.count && cfg->blocks.items[block].function == i);
            check_block(binary, cfg, &cfg->blocks.items[block]);
        }
    }
    REQUIRE(block == cfg->blocks.count);
    for (uint32_t i = 0; i < cfg->successors.count; i++)
        REQUIRE(cfg->successors.items[i].block < cfg->blocks.count);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (!size)
        return 0;
    struct dice dice = {.state = size};
    char *copy = memcpy(malloc(size), data, size);
    struct error error;
    struct binary *binary = binary_open_memory(copy, size, &error);

    if (binary) {
        REQUIRE(binary_read_symbols(binary, &error));
    } else {
        binary = binary_new_raw(PTEDGE_MODE_16 + dice_below(&dice, 3));
        REQUIRE(binary_add_raw(binary, RAW_ADDRESS, data, size));
    }
    struct observations observed = choose_observations(binary, &dice);
    struct cfg cfg;
    REQUIRE(cfg_recover(&cfg, binary, dice_one_in(&dice, 4) ? NULL : &observed, &error));
    check_cfg(binary, &cfg);
    cfg_free(&cfg);
    ARRAY_FREE(observed.instructions);
    ARRAY_FREE(observed.jumps);
    binary_free(binary);
    free(copy);
    return 0;
}
