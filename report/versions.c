#include "report/versions.h"

#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

#define MAX_VERSIONS 256
#define MAX_GENERATED_MODULES 2048
#define VERSION_MARK " (version "

uint32_t version_number(const struct ptedge_module *module)
{
    const char *mark = module->has_no_file ? strrchr(module->path, '(') : NULL;
    return mark ? (uint32_t)strtoul(mark - 1 + strlen(VERSION_MARK), NULL, 10) : 1;
}

struct module *version_of(struct module *first, uint32_t number)
{
    return number == 1                                ? first
           : number - 2 < first->versions.later.count ? first->versions.later.items[number - 2]
                                                      : NULL;
}

static char *version_name(const struct module *first, uint32_t number)
{
    return text_format("%s" VERSION_MARK "%" PRIu32 ")", basename(first->known_as), number);
}

enum match version_match(const struct module *version, struct binary_range code)
{
    const struct binary *binary = version ? version->binary : NULL;
    uint64_t end = code.address + code.size, found = 0;
    if (!binary)
        return MATCH_NONE;
    for (uint32_t i = INDEX_BELOW(binary->code, end - 1); i != NO_INDEX; i--) {
        const struct binary_range *range = &binary->code.items[i];
        uint64_t from = MAX(range->address, code.address),
                 to = MIN(range->address + range->size, end);
        if (to <= from)
            break;
        if (memcmp(range->bytes + (from - range->address), code.bytes + (from - code.address),
                   to - from) != 0)
            return MATCH_NONE;
        found += to - from;
    }
    return found == code.size ? MATCH_WHOLE : version->path ? MATCH_NONE : MATCH_POSSIBLE;
}

uint32_t version_find(struct module *first, struct binary_range code, enum match least)
{
    for (uint32_t number = 1; version_of(first, number); number++)
        if (version_match(version_of(first, number), code) >= least)
            return number;
    return 0;
}

bool version_add(struct report *report, struct module *first, uint32_t *number)
{
    struct module *module = first;
    *number = first->binary ? first->versions.later.count + 2 : 1;
    if (*number > MAX_VERSIONS || report->generated_modules == MAX_GENERATED_MODULES) {
        if (!report->lacks_generated_code)
            report->warn("the target generates or rewrites so much code, first in %s, that the "
                         "report leaves some out",
                         first->known_as);
        report->lacks_generated_code = true;
        *number = 0;
        return true;
    }
    if (*number > 1) {
        uint64_t key[] = {first->identity, *number};
        if (!(module = report_new_module(report, XXH3_64bits(key, sizeof key))) ||
            !(module->known_as = version_name(first, *number)) ||
            !ARRAY_PUSH(first->versions.later, module))
            return false;
        module->original = first;
    }
    report->generated_modules++;
    return (module->binary = binary_new_raw(PTEDGE_MODE_64)) != NULL;
}

bool version_name_in_image(const struct module *first, uint32_t number, ptedge_image *image,
                           const struct ptedge_module **module)
{
    if (version_number(*module) == number)
        return true;
    char *name = version_name(first, number);
    bool named =
        name && ptedge_image_name_module(image, name, first->identity, module) == PTEDGE_OK;
    free(name);
    return named;
}

/* The items of a sorted array that start in a range, and the one before them. */
#define EACH_AROUND(i, array, range)                                                               \
    for (uint32_t(i) = MAX(INDEX_BELOW(array, (range).address) + 1, 1) - 1;                        \
         (i) < (array).count &&                                                                    \
         *(const uint64_t *)&(array).items[i] < (range).address + (range).size;                    \
         (i)++)

bool version_borrow_names(struct module *module)
{
    const struct module *file = module->original;
    struct debug_info *debug = &module->debug;
    bool fine = true;
    for (uint32_t r = 0; r < module->binary->code.count; r++) {
        struct binary_range range = module->binary->code.items[r];
        EACH_AROUND(i, file->binary->symbols, range)
        {
            const struct symbol *it = &file->binary->symbols.items[i];
            if (it->address >= range.address ||
                it == binary_symbol_around(file->binary, range.address))
                binary_add_function(module->binary, (struct symbol){MAX(it->address, range.address),
                                                                    .name = it->name});
        }
        EACH_AROUND(i, file->debug.lines, range)
        fine &= ARRAY_PUSH(debug->lines, file->debug.lines.items[i]);
        EACH_AROUND(i, file->debug.functions, range)
        fine &= ARRAY_PUSH(debug->functions, file->debug.functions.items[i]);
    }
    return fine && !module->binary->out_of_memory;
}
