/* Keeps the code that a target generates or rewrites, each piece in a version that it fits. */
#include "harness/target.h"
#include "report/versions.h"

#include <string.h>
#include <sys/param.h>
#include <sys/uio.h>

#define LOOK_AHEAD_BYTES 512

/* How far before and after a piece its straight line is followed. */
#define MAX_STRAIGHT 4096

/* A piece of code, with the instructions that fall into it and those that it falls into. Counts
 * spread along such a line, so it must be whole in one version. */
struct straight_code {
    struct binary_range range; /* by offset */
    size_t before, after;      /* how much of it those are */
};

static struct open_end *find_open_end(const struct versions *versions, uint64_t end)
{
    struct index_search search = index_search(&versions->open_end_index, index_hash(end, 0));
    for (uint32_t id; (id = index_next(&search));)
        if (versions->open_ends.items[id - 1].end == end)
            return &versions->open_ends.items[id - 1];
    return NULL;
}

static bool note_open_end(struct versions *versions, struct open_end open)
{
    struct open_end *known = find_open_end(versions, open.end);
    if (known && open.start < known->start)
        known->start = open.start;
    return known || (ARRAY_PUSH(versions->open_ends, open) &&
                     index_add(&versions->open_end_index, index_hash(open.end, 0),
                               versions->open_ends.count));
}

/* Moves `at` past whole instructions, up to and including the first branch. False if there is none.
 */
static bool pass_branch(const uint8_t *bytes, size_t size, size_t *at)
{
    struct x86_instruction instruction = {0};
    while (instruction.kind < PTEDGE_CLASS_CONDITIONAL) {
        if (x86_decode(bytes + *at, size - *at, 0, PTEDGE_MODE_64, &instruction) != PTEDGE_OK)
            return false;
        *at += instruction.size;
    }
    return true;
}

/* `bytes` has room for the piece, and for MAX_STRAIGHT on both sides. */
static bool extend(struct versions *versions, const struct target_code *code, uint8_t *bytes,
                   struct straight_code *straight)
{
    const struct ptedge_location *start = &code->start;
    const struct open_end *open = find_open_end(versions, start->offset);
    size_t before = open ? MIN(start->offset - open->start, MAX_STRAIGHT) : 0;
    if (ptedge_image_read(code->image, NULL, start->address - before, bytes, before) != before)
        before = 0;
    memcpy(bytes + before, code->bytes, code->size);
    size_t size = before + code->size, at = before, last_line = 0;
    *straight = (struct straight_code){{start->offset - before, size, .bytes = bytes}, before, 0};

    while (pass_branch(bytes, size, &at))
        last_line = at;
    if (last_line == size || at != size)
        return true;
    pass_branch(bytes,
                size + ptedge_image_read(code->image, NULL, start->address + code->size,
                                         bytes + size, MAX_STRAIGHT),
                &at);
    straight->after = at - size;
    straight->range.size = at;
    return note_open_end(versions, (struct open_end){straight->range.address + size,
                                                     straight->range.address + last_line});
}

/* The module that the image has at an address, or NULL. */
static const struct ptedge_module *module_in(ptedge_image *image, uint64_t address)
{
    struct ptedge_code code;
    return ptedge_image_next_code(image, NULL, address, &code) && code.start.address == address
               ? code.start.module
               : NULL;
}

/* The version that the image has there comes first, so that pieces which overlap stay together. */
static bool choose_version(struct report *report, struct module *first,
                           const struct target_code *code, struct binary_range range,
                           uint32_t *number)
{
    const struct ptedge_module *present = module_in(code->image, code->start.address);
    return (present &&
            version_match(version_of(first, *number = version_number(present)), range)) ||
           (*number = version_find(first, range, MATCH_WHOLE)) ||
           (*number = version_find(first, range, MATCH_POSSIBLE)) ||
           version_add(report, first, number);
}

struct look_ahead {
    struct module *first, *version;
    const struct target_code *code;
    ARRAY(uint64_t) pending; /* offsets */
};

/* Notes where the flow goes on from the code's first line, and cuts the code to that line. */
static bool follow_line(struct look_ahead *ahead, struct binary_range *line)
{
    struct x86_instruction last = {0};
    uint64_t size = line->size;
    bool goes_on = true;
    for (line->size = 0; goes_on && last.kind < PTEDGE_CLASS_CONDITIONAL; line->size += last.size) {
        const uint8_t *bytes = line->bytes + line->size;
        /* Zeros are memory that has yet to be written. */
        if (x86_decode(bytes, size - line->size, line->address + line->size, PTEDGE_MODE_64,
                       &last) != PTEDGE_OK ||
            (!bytes[0] && !bytes[1]))
            return !line->size || ARRAY_PUSH(ahead->pending, line->address + line->size);
        goes_on = !instruction_ends_flow(bytes, &last);
    }
    return (!last.direct || ARRAY_PUSH(ahead->pending, last.target)) &&
           (!goes_on || ARRAY_PUSH(ahead->pending, line->address + line->size));
}

static bool read_ahead(struct look_ahead *ahead, uint64_t offset)
{
    const struct target_code *code = ahead->code;
    uint8_t bytes[LOOK_AHEAD_BYTES];
    uint64_t address = code->start.address - code->start.offset + offset;
    const struct ptedge_module *present = module_in(code->image, address);
    if (offset > INT64_MAX || binary_code_at(ahead->version->binary, offset) ||
        (present && present->identity != ahead->first->identity))
        return true;
    ssize_t size = process_vm_readv(code->pid, &(struct iovec){bytes, sizeof bytes}, 1,
                                    &(struct iovec){(void *)address, sizeof bytes}, 1, 0);
    struct binary_range line = {offset, size > 0 ? (uint64_t)size : 0, .bytes = bytes};
    uint32_t pending = ahead->pending.count;
    if (!follow_line(ahead, &line))
        return false;
    if (line.size && version_match(ahead->version, line) &&
        !version_find(ahead->first, line, MATCH_WHOLE))
        return binary_add_raw(ahead->version->binary, offset, bytes, line.size);
    ahead->pending.count = pending;
    return true;
}

/* Code is reported only as it runs. What its branches lead to is read from the waiting process, so
 * that the report also has the ways that were not taken. */
static bool look_ahead(struct look_ahead ahead)
{
    const struct target_code *code = ahead.code;
    bool fine = true;
    for (uint64_t at = 0, size = 1; fine && size && at < code->size; at += size) {
        struct binary_range line = {code->start.offset + at, code->size - at,
                                    .bytes = code->bytes + at};
        fine = follow_line(&ahead, &line);
        size = line.size;
    }
    while (fine && ahead.pending.count)
        fine = read_ahead(&ahead, ahead.pending.items[--ahead.pending.count]);
    ARRAY_FREE(ahead.pending);
    return fine;
}

static bool keep(struct module *first, uint32_t number, struct target_code *code,
                 const struct straight_code *straight)
{
    struct module *version = version_of(first, number);
    struct binary_range range = straight->range;
    if (!version_name_in_image(first, number, code->image, &code->start.module))
        return false;
    struct ptedge_location start = {code->start.address - straight->before, range.address,
                                    code->start.module};
    if ((straight->before || straight->after) &&
        ptedge_image_add_code(code->image, range.bytes, range.size, &start, NULL, 0) ==
            PTEDGE_ERROR_MEMORY)
        return false;
    return !version || version->path ||
           (binary_add_raw(version->binary, range.address, range.bytes, range.size) &&
            look_ahead((struct look_ahead){first, version, .code = code}));
}

bool report_add_code(struct report *report, struct target_code *code, struct error *error)
{
    struct module *first = code->start.module ? report_module(report, code->start.module) : NULL;
    if (!code->start.module || (first && first->path && !first->binary))
        return true;
    uint8_t *bytes = malloc(code->size + 2 * MAX_STRAIGHT);
    struct straight_code straight;
    uint32_t number;
    bool fine = first && bytes && extend(&first->versions, code, bytes, &straight) &&
                choose_version(report, first, code, straight.range, &number) &&
                keep(first, number, code, &straight);
    free(bytes);
    return fine || error_no_memory(error);
}
