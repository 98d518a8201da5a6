#include "binary/listing.h"

#include "binary/demangle.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#define SHORTEST_STRING 2
#define LONGEST_STRING 60
#define LOWEST_ABSOLUTE_ADDRESS 0x400000 /* smaller numbers are just numbers */

/* This leaves room for the rest of an instruction. */
#define NAME_SIZE (TEXT_SIZE - 512)

char *listing_function(const struct function *function, char *text)
{
    if (!function->symbol)
        sprintf(text, "sub_%" PRIx64, function->address);
    else
        sprintf(strchr(demangle(function->symbol, text, NAME_SIZE), '\0'), "%s",
                function->is_stub ? "@plt" : "");
    return text;
}

static bool quote_string(struct binary_range data, char *text)
{
    size_t length = 0;
    *text++ = '"';
    for (; length < data.size && length < LONGEST_STRING && data.bytes[length]; length++) {
        uint8_t byte = data.bytes[length];
        if (byte == '\n' || byte == '\t')
            text = stpcpy(text, byte == '\n' ? "\\n" : "\\t");
        else if (isprint(byte))
            *text++ = (char)byte;
        else
            return false;
    }
    return length >= SHORTEST_STRING && length < data.size &&
           stpcpy(text, data.bytes[length] ? "\"..." : "\"");
}

/* What is at an address that an instruction reads, or with `is_pointer` only computes. */
static bool describe(const struct cfg *cfg, uint64_t address, bool is_pointer, char *text)
{
    const struct binary *binary = cfg->binary;
    uint32_t slot = INDEX_AT(binary->slots, address);
    uint32_t function = INDEX_AT(cfg->functions, address);
    if (slot != NO_INDEX && binary->slots.items[slot].name)
        return demangle(binary->slots.items[slot].name, text, NAME_SIZE);
    if (function != NO_INDEX)
        return listing_function(&cfg->functions.items[function], text);
    return is_pointer && !binary_code_at(binary, address) &&
           quote_string(binary_at(binary, address), text);
}

static bool comment_on(const struct cfg *cfg, const cs_insn *instruction, char *text)
{
    const cs_x86 *x86 = &instruction->detail->x86;
    bool moves = instruction->id == X86_INS_MOV || instruction->id == X86_INS_PUSH;
    for (unsigned i = 0; i < x86->op_count; i++) {
        const cs_x86_op *operand = &x86->operands[i];
        if (operand->type == X86_OP_MEM && operand->mem.base == X86_REG_RIP)
            return describe(cfg,
                            instruction->address + instruction->size + (uint64_t)operand->mem.disp,
                            instruction->id == X86_INS_LEA, text);
        if (operand->type == X86_OP_IMM && moves && operand->imm >= LOWEST_ABSOLUTE_ADDRESS &&
            cfg->binary->segments.items[0].address)
            return describe(cfg, (uint64_t)operand->imm, true, text);
    }
    return false;
}

char *listing_instruction(const struct cfg *cfg, uint64_t address, unsigned *size, char *text)
{
    struct x86_instruction decoded;
    const uint8_t *bytes = binary_decode(cfg->binary, address, &decoded);
    *size = bytes ? decoded.size : 1;
    const cs_insn *instruction =
        bytes ? disassemble(&cfg->disassembler, bytes, *size, address) : NULL;
    char *end = stpcpy(text, instruction ? instruction->mnemonic : "db");
    for (unsigned i = 0; bytes && !instruction && i < *size; i++)
        end += sprintf(end, "%s 0x%02x", i ? "," : "", bytes[i]);
    if (!instruction || !instruction->op_str[0] ||
        (decoded.direct && INDEX_AT(cfg->blocks, decoded.target) != NO_INDEX))
        return text;
    end = stpcpy(stpcpy(end, " "), instruction->op_str);
    if (!comment_on(cfg, instruction, stpcpy(end, " ; ")))
        *end = '\0';
    return text;
}

static bool writes_flags(const cs_insn *instruction)
{
    for (unsigned i = 0; instruction && i < instruction->detail->regs_write_count; i++)
        if (instruction->detail->regs_write[i] == X86_REG_EFLAGS)
            return true;
    return false;
}

char *listing_condition(const struct cfg *cfg, const struct basic_block *block, char *text)
{
    uint64_t branch = block_last_address(block), setter = branch;
    struct x86_instruction decoded;
    const uint8_t *bytes;
    for (uint64_t address = block->address; !block_is_switch(block) && address < branch &&
                                            (bytes = binary_decode(cfg->binary, address, &decoded));
         address += decoded.size)
        if (writes_flags(disassemble(&cfg->disassembler, bytes, decoded.size, address)))
            setter = address;

    unsigned size;
    char *end = text;
    if (setter != branch) {
        end = strchrnul(listing_instruction(cfg, setter, &size, text), ';');
        end = stpcpy(end - (*end != '\0'), "; ");
    }
    listing_instruction(cfg, branch, &size, end);
    return text;
}

static char *put_case(char *text, const char *before, int32_t value, bool is_ascii)
{
    text += sprintf(text, "%s%" PRId32, before, value);
    return is_ascii && value >= ' ' && value <= '~' ? text + sprintf(text, " '%c'", value) : text;
}

char *listing_cases(const struct cfg *cfg, const struct basic_block *block,
                    bool (*wants)(const void *context, const struct switch_case *),
                    const void *context, size_t length, char *text)
{
    uint32_t count;
    const struct switch_case *cases = cfg_cases(cfg, block, &count);
    bool is_ascii = count && cases->is_value && isascii(cases[count - 1].value);
    char *end = text;
    for (uint32_t i = 0; i < count; i++) {
        uint32_t first = i;
        if (!wants(context, &cases[i]))
            continue;
        if ((size_t)(end - text) > length) {
            stpcpy(end, ", ...");
            break;
        }
        while (i + 1 < count && cases[i + 1].value == (int64_t)cases[i].value + 1 &&
               wants(context, &cases[i + 1]))
            i++;
        end = put_case(end,
                       end != text         ? ", "
                       : cases[i].is_value ? ""
                                           : "entry ",
                       cases[first].value, is_ascii);
        if (i != first)
            end = put_case(end, i == first + 1 ? ", " : "..", cases[i].value, is_ascii);
    }
    return end != text ? text : NULL;
}
