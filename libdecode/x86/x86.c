/* Decodes by encoding rule, so an instruction that is newer than this file has the right length as
 * long as it follows its map's pattern. */
#include "libdecode/x86/x86.h"

#include "libdecode/x86/opcodes.h"

#include <string.h>

/* Decoding never looks further than this, so it checks no bounds until the end. */
#define LOOKAHEAD 32

enum {
    REX_R = 0x04,
    REX_W = 0x08,
    REX2_R4 = 0x40,
    REX2_MAP_1 = 0x80
};

struct decoder {
    const uint8_t *next;
    enum ptedge_mode mode;
    bool operand_prefix, address_prefix;
    uint8_t repeat; /* the last F2 or F3 */
    uint8_t rex;    /* the low half of a REX, or the payload of a REX2 */
    uint8_t map, opcode;
};

static inline unsigned modrm_reg(const struct decoder *d)
{
    return *d->next >> 3 & 7;
}

/* Reads the legacy and REX prefixes and the byte after them. Returns what that byte is. */
static inline enum lead read_prefixes(struct decoder *d)
{
    for (unsigned count = 0;; count++) {
        d->opcode = *d->next++;
        enum lead lead = leads[d->opcode];
        if (lead == LEAD_OPCODE || lead == LEAD_ESCAPE)
            return lead;
        if (count == PTEDGE_INSTRUCTION_MAX_SIZE)
            return LEAD_OPCODE;
        if (lead == LEAD_REX) {
            if (d->mode != PTEDGE_MODE_64)
                return LEAD_OPCODE;
            d->rex = d->opcode & 0x0f;
            continue;
        }
        d->rex = 0; /* a REX counts only right before the opcode */
        d->operand_prefix |= lead == LEAD_OPERAND_SIZE;
        d->address_prefix |= lead == LEAD_ADDRESS_SIZE;
        if (lead == LEAD_REPEAT)
            d->repeat = d->opcode;
    }
}

static inline unsigned two_byte_form(struct decoder *d)
{
    d->map = 1;
    d->opcode = *d->next++;
    if (d->opcode != 0x38 && d->opcode != 0x3a)
        return two_byte_forms[d->opcode];
    d->next++;
    return d->opcode == 0x38 ? MM : MB;
}

/* TEST is the only member of groups F6 and F7 with an immediate. */
static inline unsigned unary_group_form(const struct decoder *d)
{
    return modrm_reg(d) > 1 ? MM : d->opcode == 0xf6 ? MB : MZ;
}

/* The form of the opcode after a VEX or EVEX prefix of `payload` more bytes. */
static inline unsigned vector_form(struct decoder *d, unsigned map, unsigned payload)
{
    if (map == 4 && payload == 3) {
        d->operand_prefix = (d->next[1] & 3) == 1;
        d->rex = d->next[1] & 0x80 ? REX_W : 0;
    }
    d->next += payload;
    d->opcode = *d->next++;
    switch (map) {
    case 1:
        if (d->opcode == 0x77 && payload < 3)
            return NO; /* VZEROUPPER */
        return two_byte_forms[d->opcode] == MB ? MB : MM;
    case 2:
    case 5:
    case 6:
        return MM;
    case 3:
        return MB;
    case 4:
        if (payload < 3)
            return XX;
        return (d->opcode | 1) == 0xf7 ? unary_group_form(d) : MM | apx_immediates[d->opcode];
    case 7:
        return MM | ID;
    default:
        return XX;
    }
}

static inline unsigned xop_form(struct decoder *d)
{
    unsigned map = *d->next & 0x1f;
    d->next += 3;
    return map == 8 ? MB : map == 9 ? MM : map == 10 ? MM | ID : XX;
}

static inline unsigned rex2_form(struct decoder *d)
{
    d->rex = *d->next++;
    d->opcode = *d->next++;
    d->map = d->rex & REX2_MAP_1 ? 1 : 0;
    unsigned row = d->opcode >> 4;
    if (d->map == 1)
        return row == 0x3 || row == 0x8 ? XX : two_byte_forms[d->opcode];
    if (d->opcode == 0xa1 && !(d->rex & REX_W) && !d->address_prefix)
        return FORM_SPECIAL | IA; /* JMPABS */
    return row == 0x7 || row == 0xa || row == 0xe ? XX : one_byte_forms[d->opcode];
}

static inline unsigned escape_form(struct decoder *d)
{
    if (d->opcode == 0x0f)
        return two_byte_form(d);
    /* Outside 64-bit mode, these prefixes reuse the register forms of BOUND, LES and LDS. */
    bool vector = d->mode == PTEDGE_MODE_64 || *d->next >= 0xc0;
    if (d->opcode == 0xc5 && vector)
        return vector_form(d, 1, 1);
    if (d->opcode == 0xc4 && vector)
        return vector_form(d, *d->next & 0x1f, 2);
    if (d->opcode == 0x62 && vector)
        return vector_form(d, *d->next & 7, 3);
    if (d->opcode == 0x8f && (*d->next & 0x1f) >= 8)
        return xop_form(d);
    if (d->opcode == 0xd5 && d->mode == PTEDGE_MODE_64)
        return rex2_form(d);
    return one_byte_forms[d->opcode];
}

/* clang-format off */
static const uint8_t one_byte_classes[256] = {
    [0x9a] = PTEDGE_CLASS_FAR_CALL,    [0xa1] = PTEDGE_CLASS_JUMP,
    [0xc2] = PTEDGE_CLASS_RETURN,      [0xc3] = PTEDGE_CLASS_RETURN,
    [0xca] = PTEDGE_CLASS_FAR_RETURN,  [0xcb] = PTEDGE_CLASS_FAR_RETURN,
    [0xcc] = PTEDGE_CLASS_FAR_CALL,    [0xcd] = PTEDGE_CLASS_FAR_CALL,
    [0xce] = PTEDGE_CLASS_FAR_CALL,    [0xcf] = PTEDGE_CLASS_FAR_RETURN,
    [0xe0] = PTEDGE_CLASS_CONDITIONAL, [0xe1] = PTEDGE_CLASS_CONDITIONAL,
    [0xe2] = PTEDGE_CLASS_CONDITIONAL, [0xe3] = PTEDGE_CLASS_CONDITIONAL,
    [0xe8] = PTEDGE_CLASS_CALL,        [0xe9] = PTEDGE_CLASS_JUMP,
    [0xea] = PTEDGE_CLASS_FAR_JUMP,    [0xeb] = PTEDGE_CLASS_JUMP,
    [0xf1] = PTEDGE_CLASS_FAR_CALL,
};
/* clang-format on */

static const uint8_t group_ff_classes[8] = {
    [2] = PTEDGE_CLASS_CALL,
    [3] = PTEDGE_CLASS_FAR_CALL,
    [4] = PTEDGE_CLASS_JUMP,
    [5] = PTEDGE_CLASS_FAR_JUMP,
};

/* The two classify functions return the form, which they may correct. */
static inline unsigned classify_one_byte(const struct decoder *d, unsigned form,
                                         struct x86_instruction *instruction)
{
    if (d->opcode >> 4 == 0x7) {
        instruction->kind = PTEDGE_CLASS_CONDITIONAL;
        instruction->direct = true;
    } else if (d->opcode == 0xff) {
        instruction->kind = group_ff_classes[modrm_reg(d)];
    } else if (form & FORM_MODRM) {
        return unary_group_form(d);
    } else {
        instruction->kind = one_byte_classes[d->opcode];
        instruction->direct = d->opcode >> 4 == 0xe && d->opcode != 0xea;
    }
    return form;
}

static inline enum ptedge_class group_0f01_class(const struct decoder *d)
{
    switch (*d->next) {
    case 0xc1: /* VMCALL */
        return PTEDGE_CLASS_FAR_CALL;
    case 0xc2: /* VMLAUNCH */
    case 0xc3: /* VMRESUME */
    case 0xec: /* UIRET */
        return PTEDGE_CLASS_FAR_RETURN;
    case 0xca: /* ERETS and ERETU, or CLAC */
        return d->repeat ? PTEDGE_CLASS_FAR_RETURN : PTEDGE_CLASS_OTHER;
    default:
        return PTEDGE_CLASS_OTHER;
    }
}

static inline unsigned classify_two_byte(const struct decoder *d, unsigned form,
                                         struct x86_instruction *instruction)
{
    switch (d->opcode) {
    case 0x01:
        instruction->kind = (uint8_t)group_0f01_class(d);
        instruction->enters_vm = *d->next == 0xc2 || *d->next == 0xc3;
        break;
    case 0x05: /* SYSCALL */
    case 0x34: /* SYSENTER */
        instruction->kind = PTEDGE_CLASS_FAR_CALL;
        break;
    case 0x07: /* SYSRET */
    case 0x35: /* SYSEXIT */
        instruction->kind = PTEDGE_CLASS_FAR_RETURN;
        break;
    case 0x22:
        instruction->writes_cr3 = modrm_reg(d) == 3 && !(d->rex & (REX_R | REX2_R4));
        break;
    case 0x78: /* EXTRQ and INSERTQ, or VMREAD */
        return d->operand_prefix || d->repeat == 0xf2 ? MM | IW : MM;
    case 0xae:
        if (d->repeat == 0xf3 && !d->operand_prefix && modrm_reg(d) == 4)
            instruction->kind = PTEDGE_CLASS_PTWRITE;
        break;
    case 0xc7:
        instruction->loads_vmcs =
            modrm_reg(d) == 6 && *d->next < 0xc0 && !d->repeat && !d->operand_prefix;
        break;
    default:
        instruction->kind = PTEDGE_CLASS_CONDITIONAL;
        instruction->direct = true;
    }
    return form;
}

static inline enum width address_width(const struct decoder *d)
{
    if (d->mode == PTEDGE_MODE_64)
        return d->address_prefix ? WIDTH_32 : WIDTH_64;
    return (d->mode == PTEDGE_MODE_16) != d->address_prefix ? WIDTH_16 : WIDTH_32;
}

static inline unsigned modrm_size(const struct decoder *d)
{
    unsigned modrm = d->next[0];
    if (address_width(d) == WIDTH_16)
        return modrm_sizes[WIDTH_16][modrm >> 6][modrm & 7];
    bool sib_without_base = ((modrm & 0xc7) == 4) & ((d->next[1] & 7) == 5);
    return modrm_sizes[WIDTH_32][modrm >> 6][modrm & 7] + 4u * sib_without_base;
}

static inline unsigned immediate_size(const struct decoder *d, unsigned immediate, bool branch)
{
    enum width width = (d->mode == PTEDGE_MODE_16) != d->operand_prefix ? WIDTH_16 : WIDTH_32;
    /* Intel's CPUs ignore 66 on a 64-bit near branch. AMD's do not, but they have no PT. */
    if (d->rex & REX_W || (branch && d->mode == PTEDGE_MODE_64))
        width = WIDTH_64;
    return immediate_sizes[immediate == IA ? address_width(d) : width][immediate];
}

/* Addresses are linear, and where the code segment starts is unknown, so 16-bit code does not wrap
 * at 64 KiB. */
static inline uint64_t branch_target(const struct decoder *d, unsigned size, uint64_t end)
{
    int32_t displacement;
    memcpy(&displacement, d->next, sizeof displacement);
    if (size < 4)
        displacement = size == 1 ? (int8_t)displacement : (int16_t)displacement;
    uint64_t target = end + (uint64_t)(int64_t)displacement;
    return d->mode == PTEDGE_MODE_64 || end > UINT64_C(1) << 32 ? target : (uint32_t)target;
}

/* `bytes` has LOOKAHEAD bytes. The instruction's size is set even if it is invalid: to how many
 * bytes show that. */
static bool decode(const uint8_t *bytes, uint64_t address, enum ptedge_mode mode,
                   struct x86_instruction *instruction)
{
    struct decoder d = {.next = bytes, .mode = mode};
    unsigned form = read_prefixes(&d) == LEAD_ESCAPE ? escape_form(&d) : one_byte_forms[d.opcode];
    *instruction = (struct x86_instruction){.size = (uint8_t)(d.next - bytes)};
    if (form & (mode == PTEDGE_MODE_64 ? FORM_INVALID | FORM_NOT_64 : FORM_INVALID))
        return false;
    if (form & FORM_SPECIAL)
        form = d.map ? classify_two_byte(&d, form, instruction)
                     : classify_one_byte(&d, form, instruction);
    instruction->modrm_at = form & FORM_MODRM ? (uint8_t)(d.next - bytes) : 0;
    d.next += form & FORM_MODRM ? modrm_size(&d) : 0;
    unsigned immediate = immediate_size(&d, form & FORM_IMMEDIATE, instruction->direct);
    instruction->size = (uint8_t)(d.next - bytes + immediate);
    if (instruction->direct)
        instruction->target = branch_target(&d, immediate, address + instruction->size);
    return instruction->size <= PTEDGE_INSTRUCTION_MAX_SIZE;
}

__attribute__((noinline)) static enum ptedge_status
decode_padded(const uint8_t *bytes, size_t size, uint64_t address, enum ptedge_mode mode,
              struct x86_instruction *instruction)
{
    uint8_t padded[LOOKAHEAD] = {0};
    if (size)
        memcpy(padded, bytes, size);
    bool valid = decode(padded, address, mode, instruction);
    if (instruction->size > size && size < PTEDGE_INSTRUCTION_MAX_SIZE)
        return PTEDGE_END;
    return valid ? PTEDGE_OK : PTEDGE_ERROR_INSTRUCTION;
}

enum ptedge_status x86_decode(const uint8_t *bytes, size_t size, uint64_t address,
                              enum ptedge_mode mode, struct x86_instruction *instruction)
{
    if (mode == PTEDGE_MODE_UNKNOWN)
        return PTEDGE_ERROR_INSTRUCTION;
    if (size < LOOKAHEAD)
        return decode_padded(bytes, size, address, mode, instruction);
    return decode(bytes, address, mode, instruction) ? PTEDGE_OK : PTEDGE_ERROR_INSTRUCTION;
}

/* Lengths follow no pattern, so this has no branch but the one that ends it. */
struct x86_stretch x86_skip_plain(const uint8_t *bytes, uint16_t size)
{
    unsigned done = 0, count = 0, last_size = 0;

    for (; done + LOOKAHEAD < size; done += last_size, count++) {
        unsigned rex = bytes[done] >> 4 == 4, wide = (bytes[done] & 0xf8) == (0x40 | REX_W);
        struct decoder d = {.next = bytes + done + rex + 1, .mode = PTEDGE_MODE_64};
        unsigned form = one_byte_forms[d.next[-1]];
        if ((form & (FORM_SPECIAL | FORM_NOT_64 | FORM_INVALID)) | leads[d.next[-1]])
            break;
        unsigned immediate = form & FORM_IMMEDIATE;
        last_size = rex + 1 + (modrm_size(&d) & -(form / FORM_MODRM)) +
                    immediate_sizes[WIDTH_32 + (wide | (immediate == IA))][immediate];
    }
    return (struct x86_stretch){(uint16_t)done, (uint16_t)count, last_size};
}
