#include "fuzz/generator/sample.h"

#include "fuzz/generator/require.h"

#include <string.h>

/* So many statements fit in the range of an 8-bit displacement. */
#define SHORT_REACH 7

struct encoding {
    enum statement_kind kind;
    enum ptedge_mode least_mode;
    uint8_t size;
    const char *bytes;
};

#define ENCODING(kind, mode, bytes)                                                                \
    {                                                                                              \
        kind, PTEDGE_MODE_##mode, sizeof(bytes) - 1, bytes                                         \
    }

/* Many operands look like branches, so that a wrong length shows. */
static const struct encoding encodings[] = {
    ENCODING(PLAIN, 16, "\x90"),
    ENCODING(PLAIN, 16, "\x31\xc3"),
    ENCODING(PLAIN, 16, "\x80\xf9\x74"),
    ENCODING(PLAIN, 16, "\xf3\xa4"),
    ENCODING(PLAIN, 32, "\xb8\xe8\xe9\xc3\x75"),
    ENCODING(PLAIN, 32, "\x66\x81\x7c\x24\xeb\xc3\xc2"),
    ENCODING(PLAIN, 32, "\xc5\xfd\x74\xc3"),
    ENCODING(PLAIN, 32, "\x66\x66\x66\x66\x66\x66\x2e\x0f\x1f\x84\x00\xc3\xc3\xc3\xc3"),
    ENCODING(PLAIN, 64, "\xf3\x0f\x1e\xfa"),
    ENCODING(PLAIN, 64, "\x48\xb8\xc3\x74\x01\xff\xe0\x0f\x05\xcc"),
    ENCODING(PLAIN, 64, "\x62\xf1\x7d\x48\x74\x83\xc3\xe8\x00\x00"),
    ENCODING(PTWRITE, 16, "\xf3\x0f\xae\xe0"),
    ENCODING(WRITE_CR3, 16, "\x0f\x22\xd8"),
    ENCODING(RETURN, 16, "\xc3"),
    ENCODING(RETURN, 16, "\xf3\xc3"),
    ENCODING(RETURN, 16, "\xc2\x08\x00"),
    ENCODING(INDIRECT_JUMP, 16, "\xff\xe0"),
    ENCODING(INDIRECT_JUMP, 32, "\x3e\xff\xe0"),
    ENCODING(INDIRECT_JUMP, 32, "\xf2\xff\x25\x74\x00\x00\x00"),
    ENCODING(INDIRECT_CALL, 16, "\xff\xd0"),
    ENCODING(INDIRECT_CALL, 64, "\x41\xff\x54\x24\x08"),
    ENCODING(FAR_JUMP, 16, "\xff\x28"),
    ENCODING(FAR_JUMP, 16, "\xff\x18"),
    ENCODING(FAR_JUMP, 16, "\xcb"),
    ENCODING(FAR_JUMP, 64, "\x48\xcf"),
    ENCODING(SYSTEM_CALL, 16, "\xcd\x80"),
    ENCODING(SYSTEM_CALL, 64, "\x0f\x05"),
};

/* These differ in each part of an address that a packet can leave out. */
static const uint64_t bases[] = {
    0x1000,         0x40ff80,           0xf7f00000,         0x7ffff7dcff00,
    0x5555fffffe00, 0xffffffff81000000, 0x00ff7ffff7dc0000,
};

static void choose_area(struct area *area, const struct area *before, struct dice *dice)
{
    static const enum ptedge_mode modes[] = {PTEDGE_MODE_64, PTEDGE_MODE_64, PTEDGE_MODE_64,
                                             PTEDGE_MODE_32, PTEDGE_MODE_16};

    area->count = 2 + dice_below(dice, MAX_AREA_STATEMENTS - 1);
    area->kind = before ? (enum area_kind)dice_below(dice, 3) : AREA_TRACED;
    area->mode = before && !dice_one_in(dice, 4) ? before->mode : DICE_PICK(dice, modes);
    size_t choices = area->mode == PTEDGE_MODE_64   ? COUNT_OF(bases)
                     : area->mode == PTEDGE_MODE_32 ? 3
                                                    : 1;
    area->base = before && before->mode == area->mode && dice_one_in(dice, 2)
                     ? before->base
                     : bases[dice_below(dice, choices)];
}

static bool is_direct(enum statement_kind kind)
{
    return kind >= JUMP && kind <= CONDITIONAL;
}

static bool can_reach(const struct statement *from, const struct statement *to)
{
    return from->kind == FAR_JUMP ||
           (from->area->mode == to->area->mode &&
            (!is_direct(from->kind) || from->area->base == to->area->base));
}

static uint32_t choose_target(const struct sample *sample, uint32_t from, struct dice *dice)
{
    const struct statement *statement = &sample->statements[from];
    const struct area *area = statement->area;
    uint32_t target = dice_one_in(dice, 2) ? from + dice_below(dice, 2 * SHORT_REACH) - SHORT_REACH
                                           : dice_below(dice, sample->count);

    return target < sample->count && can_reach(statement, &sample->statements[target])
               ? target
               : area->first + target % area->count;
}

/* `rare` kinds are left out of most programs, as they keep the memo from its fastest paths. */
static void choose_statement(struct sample *sample, uint32_t index, bool rare, struct dice *dice)
{
    static const enum statement_kind kinds[] = {
        PLAIN,       PLAIN,         PLAIN,         PLAIN,    CONDITIONAL, CONDITIONAL, CONDITIONAL,
        CONDITIONAL, CONDITIONAL,   JUMP,          CALL,     CALL,        RETURN,      RETURN,
        CALL_NEXT,   INDIRECT_JUMP, INDIRECT_CALL, FAR_JUMP, SYSTEM_CALL, PTWRITE,     WRITE_CR3};
    static const enum statement_kind last_kinds[] = {RETURN, INDIRECT_JUMP, FAR_JUMP};
    static const uint8_t periods[] = {0, 2, 2, 3, 4, 5, 8, 20, 70};
    struct statement *statement = &sample->statements[index];

    statement->kind = index + 1 == statement->area->first + statement->area->count
                          ? DICE_PICK(dice, last_kinds)
                          : kinds[dice_below(dice, COUNT_OF(kinds) - (rare ? 0 : 3))];
    statement->period = DICE_PICK(dice, periods);
    statement->mostly_taken = dice_one_in(dice, 2);
    for (size_t i = 0; i < COUNT_OF(statement->targets); i++)
        statement->targets[i] = choose_target(sample, index, dice);
    if (statement->kind == CALL_NEXT)
        statement->targets[0] = index + 1;
    else if (statement->kind == CALL && statement->targets[0] == index + 1)
        statement->kind = CALL_NEXT;
}

static bool loops_without_packets(const struct sample *sample, uint32_t first)
{
    uint32_t at = first;

    for (uint32_t i = 0; i < sample->count && !needs_packet(&sample->statements[at]); i++) {
        at = is_branch(&sample->statements[at]) ? sample->statements[at].targets[0] : at + 1;
        if (at == first)
            return true;
    }
    return false;
}

/* Writes the opcode and leaves room for the displacement, whose size it returns. */
static size_t assemble_direct(struct statement *statement, bool is_near, uint8_t *out,
                              struct dice *dice)
{
    uint8_t condition = (uint8_t)dice_below(dice, 20);
    bool is_short = is_near && (statement->kind == JUMP || statement->kind == CONDITIONAL);
    size_t width = is_short ? 1 : statement->area->mode == PTEDGE_MODE_16 ? 2 : 4, size = 0;

    if (statement->kind != CONDITIONAL) {
        out[size++] = statement->kind != JUMP ? 0xe8 : is_short ? 0xeb : 0xe9;
    } else if (is_short) { /* the last four are LOOPs and JRCXZ */
        out[size++] = (uint8_t)(condition < 16 ? 0x70 + condition : 0xe0 + condition - 16);
    } else {
        out[size++] = 0x0f;
        out[size++] = (uint8_t)(0x80 + condition % 16);
    }
    statement->size = (uint8_t)(size + width);
    return width;
}

static void assemble_other(struct statement *statement, uint8_t *out, struct dice *dice)
{
    const struct encoding *encoding;

    do
        encoding = &DICE_PICK(dice, encodings);
    while (encoding->kind != statement->kind || encoding->least_mode > statement->area->mode);
    memcpy(out, encoding->bytes, encoding->size);
    statement->size = encoding->size;
}

static void assemble(struct sample *sample, struct dice dice)
{
    size_t widths[MAX_STATEMENTS] = {0};

    for (uint32_t i = 0; i < sample->count; i++) {
        struct statement *statement = &sample->statements[i];
        struct area *area = &sample->areas[statement->area - sample->areas];
        uint32_t target = statement->targets[0];
        bool is_near =
            sample->statements[target].area == area && target - i + SHORT_REACH <= 2 * SHORT_REACH;
        statement->address = area->address + area->size;
        if (is_direct(statement->kind))
            widths[i] = assemble_direct(statement, is_near, area->bytes + area->size, &dice);
        else
            assemble_other(statement, area->bytes + area->size, &dice);
        area->size += statement->size;
        area->seam = 1 + dice_below(&dice, area->size - 1);
    }
    for (uint32_t i = 0; i < sample->count; i++) {
        const struct statement *statement = &sample->statements[i];
        struct area *area = &sample->areas[statement->area - sample->areas];
        uint64_t end = statement->address + statement->size;
        uint64_t displacement = sample->statements[statement->targets[0]].address - end;
        memcpy(area->bytes + (end - area->address) - widths[i], &displacement, widths[i]);
    }
}

void sample_generate(struct sample *sample, struct dice *dice)
{
    bool rare = dice_one_in(dice, 3);

    *sample = (struct sample){.area_count = 1 + dice_below(dice, MAX_AREAS)};
    sample->has_spaces = dice_one_in(dice, 6);
    for (uint32_t i = 0; i < sample->area_count; i++) {
        struct area *area = &sample->areas[i];
        choose_area(area, i ? area - 1 : NULL, dice);
        area->address = area->base + 0x1000 * i;
        area->first = sample->count;
        while (sample->count < area->first + area->count)
            sample->statements[sample->count++].area = area;
    }
    for (uint32_t i = 0; i < sample->count; i++)
        choose_statement(sample, i, rare, dice);
    for (uint32_t i = 0; i < sample->count; i++)
        if (is_branch(&sample->statements[i]) && loops_without_packets(sample, i))
            sample->statements[i].kind = CONDITIONAL;
    assemble(sample, dice_fork(dice));
}

static void load_area(const struct area *area, const uint8_t *bytes, uint64_t cr3,
                      ptedge_image *image)
{
    struct ptedge_space space = {cr3, PTEDGE_ANY_SPACE};
    unsigned flags = area->kind == AREA_UNTRACED ? PTEDGE_UNTRACED : 0;

    REQUIRE(ptedge_image_add_memory(image, bytes, area->seam, area->address, &space, flags) ==
            PTEDGE_OK);
    REQUIRE(ptedge_image_add_memory(image, bytes + area->seam, area->size - area->seam,
                                    area->address + area->seam, &space, flags) == PTEDGE_OK);
}

void sample_load(const struct sample *sample, ptedge_image *image)
{
    uint8_t decoy[sizeof sample->areas->bytes];

    memset(decoy, 0xc3, sizeof decoy);
    REQUIRE(ptedge_image_remove(image, 0, UINT64_MAX, NULL) == PTEDGE_OK);
    for (const struct area *area = sample->areas; area < sample->areas + sample->area_count;
         area++) {
        load_area(area, area->bytes, sample->has_spaces ? FIRST_CR3 : PTEDGE_ANY_SPACE, image);
        if (sample->has_spaces) {
            load_area(area, area->bytes, SECOND_CR3, image);
            load_area(area, decoy, FIRST_CR3 + SECOND_CR3, image);
        }
    }
}

const struct statement *sample_find(const struct sample *sample, uint64_t address)
{
    for (uint32_t i = 0; i < sample->count; i++)
        if (sample->statements[i].address == address)
            return &sample->statements[i];
    return NULL;
}
