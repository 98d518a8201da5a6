#include "report/output/listing.h"

#include "report/text.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#define SHORTEST_STRING 2
#define LONGEST_STRING 60
#define LOWEST_ABSOLUTE_ADDRESS 0x400000 /* smaller numbers are just numbers */

static char *describe_string(const struct binary *binary, uint64_t address)
{
    size_t size = binary_at(binary, address).size, length = 0;
    const uint8_t *bytes = binary_at(binary, address).bytes;
    char text[2 * LONGEST_STRING + 1], *end = text;
    for (; length < size && length < LONGEST_STRING && bytes[length]; length++) {
        if (bytes[length] == '\n' || bytes[length] == '\t')
            end = stpcpy(end, bytes[length] == '\n' ? "\\n" : "\\t");
        else if (isprint(bytes[length]))
            *end++ = (char)bytes[length];
        else
            return NULL;
    }
    if (length < SHORTEST_STRING || length == size)
        return NULL;
    return text_format("\"%.*s\"%s", (int)(end - text), text, bytes[length] ? "..." : "");
}

/* What is at an address that an instruction reads, or with `is_pointer` only computes. */
static char *describe(const struct module *module, uint64_t address, bool is_pointer)
{
    uint32_t slot = INDEX_AT(module->binary->slots, address);
    uint32_t function = INDEX_AT(module->cfg.functions, address);
    if (slot != NO_INDEX && module->binary->slots.items[slot].name)
        return text_demangled(module->binary->slots.items[slot].name);
    if (function != NO_INDEX)
        return allocated(strdup(module->functions[function].name));
    return is_pointer && !binary_code_at(module->binary, address)
               ? describe_string(module->binary, address)
               : NULL;
}

static char *comment_on(const struct module *module, const cs_insn *instruction)
{
    const cs_x86 *x86 = &instruction->detail->x86;
    bool moves = instruction->id == X86_INS_MOV || instruction->id == X86_INS_PUSH;
    for (unsigned i = 0; i < x86->op_count; i++) {
        const cs_x86_op *operand = &x86->operands[i];
        if (operand->type == X86_OP_MEM && operand->mem.base == X86_REG_RIP)
            return describe(module,
                            instruction->address + instruction->size + (uint64_t)operand->mem.disp,
                            instruction->id == X86_INS_LEA);
        if (operand->type == X86_OP_IMM && moves && operand->imm >= LOWEST_ABSOLUTE_ADDRESS &&
            module->binary->segments.items[0].address)
            return describe(module, (uint64_t)operand->imm, true);
    }
    return NULL;
}

static char *as_bytes(const uint8_t *bytes, unsigned size)
{
    char text[sizeof ", 0x00" * PTEDGE_INSTRUCTION_MAX_SIZE], *end = stpcpy(text, "db");
    for (unsigned i = 0; i < size; i++)
        end += sprintf(end, "%s 0x%02x", i ? "," : "", bytes[i]);
    return allocated(strdup(text));
}

char *listing_instruction(const struct module *module, struct disassembler *disassembler,
                          uint64_t address, unsigned *size)
{
    struct x86_instruction decoded;
    const uint8_t *bytes = binary_decode(module->binary, address, &decoded);
    *size = bytes ? decoded.size : 1;
    const cs_insn *instruction = bytes ? disassemble(disassembler, bytes, *size, address) : NULL;
    if (!instruction)
        return as_bytes(bytes, bytes ? *size : 0);
    if (!instruction->op_str[0] ||
        (decoded.direct && INDEX_AT(module->cfg.blocks, decoded.target) != NO_INDEX))
        return allocated(strdup(instruction->mnemonic));
    char *comment = comment_on(module, instruction);
    char *text = text_format("%s %s%s%s", instruction->mnemonic, instruction->op_str,
                             comment ? " ; " : "", comment ? comment : "");
    free(comment);
    return text;
}

static bool writes_flags(const cs_insn *instruction)
{
    for (unsigned i = 0; instruction && i < instruction->detail->regs_write_count; i++)
        if (instruction->detail->regs_write[i] == X86_REG_EFLAGS)
            return true;
    return false;
}

char *listing_condition(const struct module *module, const struct basic_block *block)
{
    struct disassembler disassembler;
    if (!disassembler_open(&disassembler, module->binary->mode, DISASSEMBLE_OPERANDS,
                           &(struct error){0}))
        out_of_memory();
    uint64_t branch = block_last_address(block), setter = branch;
    struct x86_instruction decoded;
    const uint8_t *bytes;
    for (uint64_t address = block->address;
         !block_is_switch(block) && address < branch &&
         (bytes = binary_decode(module->binary, address, &decoded));
         address += decoded.size)
        if (writes_flags(disassemble(&disassembler, bytes, decoded.size, address)))
            setter = address;

    unsigned size;
    char *text = listing_instruction(module, &disassembler, branch, &size);
    if (setter != branch) {
        char *first = listing_instruction(module, &disassembler, setter, &size), *second = text;
        text = text_format("%.*s; %s", (int)(strcspn(first, ";") - (strchr(first, ';') != NULL)),
                           first, second);
        free(first);
        free(second);
    }
    disassembler_close(&disassembler);
    return text;
}

char *listing_verdict(const struct frontier_branch *branch)
{
    if (branch->missed.kind != SUCCESSOR_INDIRECT)
        return text_format("%s taken", branch->missed.kind == SUCCESSOR_TAKEN ? "never" : "always");
    return text_format("missed %" PRIu32 " of %" PRIu32 " cases", branch->missed_count,
                       branch->module->cfg.blocks.items[branch->block].successor_count);
}

char *listing_source(const struct module *module, uint64_t address)
{
    const struct source_line *line = debug_info_line(&module->debug, address);
    return line ? text_format("%s:%" PRIu32, basename(line->file), line->line) : NULL;
}
