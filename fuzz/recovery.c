/* Any bytes as an ELF file or as raw code, searched for functions and blocks. What is found must be
 * what the report's writers rely on. */
#include "fuzz/target.h"
#include "report/recover/program.h"

#include <string.h>

#define RAW_ADDRESS 0x1000
#define MAX_HINTS 4

/* Traces are untrusted too, so a hint may be anywhere in the code. */
static struct hints choose_hints(const struct binary *binary, struct dice *dice)
{
    struct hints hints = {0};
    struct x86_instruction instruction;

    for (uint32_t i = 0; i < binary->code.count && i < MAX_HINTS; i++) {
        const struct region *code = &binary->code.items[i];
        uint64_t step = code->size / MAX_HINTS + 1;
        for (uint64_t at = dice_below(dice, 2) * step; at < code->size;
             at += 1 + dice_below(dice, 2 * step)) {
            uint64_t address = code->address + at;
            if (!binary_decode(binary, address, &instruction))
                continue;
            PUSH(hints.instructions, (struct hint){address, !dice_one_in(dice, 4), !at});
            if (instruction.kind > PTEDGE_CLASS_CONDITIONAL && !instruction.direct)
                PUSH(hints.jumps, (struct jump){address, hints.instructions.items->address});
        }
    }
    return hints;
}

static void check_block(const struct binary *binary, const struct program *program,
                        const struct basic_block *block)
{
    struct x86_instruction instruction = {0};
    uint64_t size = 0;

    REQUIRE(block == program->blocks.items || block[-1].address < block->address);
    for (uint32_t i = 0; i < block->instructions; i++, size += instruction.size) {
        REQUIRE(instruction.kind < PTEDGE_CLASS_CONDITIONAL);
        REQUIRE(binary_decode(binary, block->address + size, &instruction));
    }
    REQUIRE(size && size == block->size);
    REQUIRE(instruction.size == block->last_size && instruction.kind == block->kind);
    REQUIRE(block->first_successor + block->successor_count <= program->successors.count);
}

static void check_program(const struct binary *binary, const struct program *program)
{
    uint32_t block = 0;

    for (uint32_t i = 0; i < program->functions.count; i++) {
        const struct function *function = &program->functions.items[i];
        REQUIRE(function->first_block == block && function->block_count);
        REQUIRE(!function->symbol || strlen(function->symbol) < UINT32_MAX);
        for (; block < function->first_block + function->block_count; block++) {
            REQUIRE(block < program->blocks.count && program->blocks.items[block].function == i);
            check_block(binary, program, &program->blocks.items[block]);
        }
    }
    REQUIRE(block == program->blocks.count);
    for (uint32_t i = 0; i < program->successors.count; i++)
        REQUIRE(program->successors.items[i].block < program->blocks.count);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (!size)
        return 0;
    struct dice dice = {.state = size};
    char *copy = memcpy(malloc(size), data, size);
    struct binary *binary = binary_from_memory(copy, size);

    if (!binary) {
        binary = binary_new_raw(PTEDGE_MODE_16 + dice_below(&dice, 3));
        binary_add_raw(binary, RAW_ADDRESS, (uint8_t *)copy, size);
        binary_sort(binary);
        copy = NULL;
    }
    struct hints hints = choose_hints(binary, &dice);
    struct program program = program_recover(binary, dice_one_in(&dice, 4) ? NULL : &hints);
    check_program(binary, &program);
    program_free(&program);
    ARRAY_FREE(hints.instructions);
    ARRAY_FREE(hints.jumps);
    binary_free(binary);
    free(copy);
    return 0;
}
