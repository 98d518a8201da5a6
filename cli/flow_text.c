#include "cli/flow_text.h"

#include "report/memory.h"

#include <err.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* Capstone takes far longer than all the rest, and a trace repeats its instructions. */
#define CACHE_SLOTS 16384

static void open_handle(struct flow_text *text, enum ptedge_mode mode)
{
    static const cs_mode modes[] = {
        [PTEDGE_MODE_16] = CS_MODE_16,
        [PTEDGE_MODE_32] = CS_MODE_32,
        [PTEDGE_MODE_64] = CS_MODE_64,
    };
    cs_err error = cs_open(CS_ARCH_X86, modes[mode], &text->handles[mode]);

    if (!error && text->att)
        error = cs_option(text->handles[mode], CS_OPT_SYNTAX, CS_OPT_SYNTAX_ATT);
    if (error)
        errx(EXIT_FAILURE, "Capstone: %s", cs_strerror(error));
    text->decoded[mode] = cs_malloc(text->handles[mode]);
    if (!text->decoded[mode])
        out_of_memory();
}

static enum ptedge_class class_of(const cs_insn *decoded)
{
    /* clang-format off */
    switch (decoded->id) {
    case X86_INS_JA: case X86_INS_JAE: case X86_INS_JB: case X86_INS_JBE: case X86_INS_JE:
    case X86_INS_JNE: case X86_INS_JG: case X86_INS_JGE: case X86_INS_JL: case X86_INS_JLE:
    case X86_INS_JO: case X86_INS_JNO: case X86_INS_JP: case X86_INS_JNP: case X86_INS_JS:
    case X86_INS_JNS: case X86_INS_JCXZ: case X86_INS_JECXZ: case X86_INS_JRCXZ:
    case X86_INS_LOOP: case X86_INS_LOOPE: case X86_INS_LOOPNE:
        return PTEDGE_CLASS_CONDITIONAL;
    case X86_INS_JMP:
        return PTEDGE_CLASS_JUMP;
    case X86_INS_CALL:
        return PTEDGE_CLASS_CALL;
    case X86_INS_RET:
        return PTEDGE_CLASS_RETURN;
    case X86_INS_LJMP:
        return PTEDGE_CLASS_FAR_JUMP;
    case X86_INS_LCALL: case X86_INS_INT: case X86_INS_INT1: case X86_INS_INT3: case X86_INS_INTO:
    case X86_INS_SYSCALL: case X86_INS_SYSENTER: case X86_INS_VMCALL:
        return PTEDGE_CLASS_FAR_CALL;
    case X86_INS_RETF: case X86_INS_RETFQ: case X86_INS_IRET: case X86_INS_IRETD:
    case X86_INS_IRETQ: case X86_INS_SYSRET: case X86_INS_SYSEXIT: case X86_INS_VMLAUNCH:
    case X86_INS_VMRESUME:
#if CS_API_MAJOR >= 5
    case X86_INS_SYSRETQ: case X86_INS_SYSEXITQ:
#endif
        return PTEDGE_CLASS_FAR_RETURN;
#if CS_API_MAJOR >= 5
    case X86_INS_PTWRITE:
        return PTEDGE_CLASS_PTWRITE;
#endif
    default:
        return PTEDGE_CLASS_OTHER;
    }
    /* clang-format on */
}

static void disassemble(struct flow_text *text, const struct ptedge_instruction *instruction,
                        struct disassembly *result)
{
    enum ptedge_mode mode = instruction->mode;
    const uint8_t *bytes = instruction->bytes;
    size_t size = instruction->size;
    uint64_t address = instruction->location.address;

    *result = (struct disassembly){.address = address, .mode = mode};
    memcpy(result->bytes, bytes, sizeof result->bytes);
    if (!text->decoded[mode])
        open_handle(text, mode);
    cs_insn *decoded = text->decoded[mode];
    /* ERETS and ERETU are newer than Capstone, which takes them for CLAC with a prefix. */
    if (!cs_disasm_iter(text->handles[mode], &bytes, &size, &address, decoded) ||
        (decoded->id == X86_INS_CLAC && instruction->kind == PTEDGE_CLASS_FAR_RETURN))
        return;
    result->size = (uint8_t)decoded->size;
    result->kind = class_of(decoded);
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
        disassemble(text, instruction, slot);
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
    for (size_t mode = 0; mode <= PTEDGE_MODE_64; mode++) {
        if (text->decoded[mode]) {
            cs_free(text->decoded[mode], 1);
            cs_close(&text->handles[mode]);
        }
    }
}
