#include "cli/flow/text.h"

#include "cli/memory.h"

#include <err.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* Capstone takes far longer than all the rest, and a trace repeats its instructions. */
#define CACHE_SLOTS 16384

static void fill_slot(struct flow_text *text, const struct ptedge_instruction *instruction,
                      struct disassembly *result)
{
    struct disassembler *disassembler = &text->disassemblers[instruction->mode];
    uint64_t address = instruction->location.address;
    struct error error;

    *result = (struct disassembly){.address = address, .mode = instruction->mode};
    memcpy(result->bytes, instruction->bytes, sizeof result->bytes);
    if (!disassembler->handle && !disassembler_open(disassembler, instruction->mode,
                                                    text->att ? DISASSEMBLE_ATT : 0, &error))
        errx(EXIT_FAILURE, "%s", error.text);
    const cs_insn *decoded =
        disassemble_first(disassembler, instruction->bytes, instruction->size, address);
    /* ERETS and ERETU are newer than Capstone, which takes them for CLAC with a prefix. */
    if (!decoded || (decoded->id == X86_INS_CLAC && instruction->kind == PTEDGE_CLASS_FAR_RETURN))
        return;
    result->size = (uint8_t)decoded->size;
    result->kind = disassembled_class(decoded);
    snprintf(result->text, sizeof result->text, "%s%s%s", decoded->mnemonic,
             *decoded->op_str ? " " : "", decoded->op_str);
}

const struct disassembly *flow_text_decode(struct flow_text *text,
                                           const struct ptedge_instruction *instruction)
{
    if (!text->cache && !(text->cache = calloc(CACHE_SLOTS, sizeof *text->cache)))
        out_of_memory();
    struct disassembly *slot = &text->cache[instruction->location.address % CACHE_SLOTS];

    if (slot->address != instruction->location.address || slot->mode != instruction->mode ||
        memcmp(slot->bytes, instruction->bytes, sizeof slot->bytes) != 0)
        fill_slot(text, instruction, slot);
    return slot;
}

void flow_text_print(const struct ptedge_instruction *instruction,
                     const struct disassembly *decoded, bool with_bytes)
{
    bool is_known = decoded->size == instruction->size;

    if (with_bytes || !is_known) {
        for (unsigned i = 0; i < instruction->size; i++)
            printf(" %02x", instruction->bytes[i]);
        printf("%*s", 3 * (PTEDGE_INSTRUCTION_MAX_SIZE - instruction->size), "");
    }
    fputs_unlocked(is_known ? "  " : " [unknown to Capstone]", stdout);
    if (is_known)
        fputs_unlocked(decoded->text, stdout);
}

bool flow_text_check(const struct ptedge_instruction *instruction,
                     const struct disassembly *decoded, uint64_t offset)
{
    static const char *const names[] = {
        [PTEDGE_CLASS_OTHER] = "other",           [PTEDGE_CLASS_PTWRITE] = "ptwrite",
        [PTEDGE_CLASS_CONDITIONAL] = "cond jump", [PTEDGE_CLASS_JUMP] = "near jump",
        [PTEDGE_CLASS_CALL] = "near call",        [PTEDGE_CLASS_RETURN] = "near return",
        [PTEDGE_CLASS_FAR_JUMP] = "far jump",     [PTEDGE_CLASS_FAR_CALL] = "far call",
        [PTEDGE_CLASS_FAR_RETURN] = "far return",
    };

    if (!decoded->size ||
        (decoded->size == instruction->size && decoded->kind == instruction->kind))
        return true;
    printf("[%" PRIx64 ", %" PRIx64 ": ", offset, instruction->location.address);
    if (decoded->size != instruction->size)
        printf("size error: size: %u, capstone size: %u]\n", instruction->size, decoded->size);
    else
        printf("iclass error: iclass: %s, capstone iclass: %s]\n", names[instruction->kind],
               decoded->text);
    return false;
}

void flow_text_free(struct flow_text *text)
{
    free(text->cache);
    for (size_t mode = 0; mode <= PTEDGE_MODE_64; mode++)
        disassembler_close(&text->disassemblers[mode]);
}
