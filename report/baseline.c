#include "report/baseline.h"

#include "report/text.h"

#include <errno.h>
#include <inttypes.h>
#include <jansson.h>
#include <string.h>

/* Only blocks that ran are kept. */
struct old_block {
    uint64_t address, size;
};

struct old_function {
    char *name;
    uint64_t address, size;
};

struct old_module {
    char *name;
    uint64_t identity;
    ARRAY(struct old_block) blocks;
    ARRAY(struct old_function) functions; /* sorted by name */
    bool matched;
};

struct baseline {
    const char *path;
    ARRAY(struct old_module) modules;
};

static bool read_hex(const json_t *object, const char *key, uint64_t *value)
{
    const char *text = json_string_value(json_object_get(object, key));
    char *end;
    if (!text)
        return false;
    *value = strtoull(text, &end, 16);
    return end != text && !*end;
}

static bool read_count(const json_t *object, const char *key, uint64_t *value)
{
    const json_t *number = json_object_get(object, key);
    *value = (uint64_t)json_integer_value(number);
    return json_is_integer(number) && json_integer_value(number) >= 0;
}

static bool read_name(const json_t *object, char **name)
{
    const char *text = json_string_value(json_object_get(object, "name"));
    *name = text ? text_printable(text) : NULL;
    return text != NULL;
}

static int compare_names(const void *left, const void *right)
{
    return strcmp(((const struct old_function *)left)->name,
                  ((const struct old_function *)right)->name);
}

static bool read_module(const json_t *json, struct old_module *module)
{
    const json_t *blocks = json_object_get(json, "blocks");
    const json_t *functions = json_object_get(json, "functions");
    if (!read_name(json, &module->name) || !read_hex(json, "identity", &module->identity) ||
        !json_is_array(blocks) || !json_is_array(functions))
        return false;
    for (size_t i = 0; i < json_array_size(blocks); i++) {
        const json_t *item = json_array_get(blocks, i);
        struct old_block block;
        uint64_t hits;
        if (!read_hex(item, "address", &block.address) || !read_count(item, "size", &block.size) ||
            !read_count(item, "hits", &hits))
            return false;
        if (hits)
            PUSH(module->blocks, block);
    }
    for (size_t i = 0; i < json_array_size(functions); i++) {
        const json_t *item = json_array_get(functions, i);
        struct old_function function;
        if (!read_hex(item, "address", &function.address) ||
            !read_count(item, "size", &function.size) || !read_name(item, &function.name))
            return false;
        PUSH(module->functions, function);
    }
    SORT(module->blocks, compare_addresses);
    SORT(module->functions, compare_names);
    return true;
}

/* Returns what is wrong, or NULL. */
static const char *read_report(const json_t *json, struct baseline *baseline)
{
    const char *format = json_string_value(json_object_get(json, "format"));
    const json_t *modules = json_object_get(json, "modules");
    if (!format || strcmp(format, JSON_FORMAT) != 0)
        return "not a coverage report";
    if (json_integer_value(json_object_get(json, "version")) != JSON_VERSION)
        return "its format version is not the one that this ptedge reads";
    if (!json_is_array(modules))
        return "it lists no modules";
    for (size_t i = 0; i < json_array_size(modules); i++) {
        PUSH(baseline->modules, (struct old_module){0});
        if (!read_module(json_array_get(modules, i), &baseline->modules.items[i]))
            return "a module, function or block in it lacks a field";
    }
    return NULL;
}

/* Some editors put one at the start of a file, and JSON does not allow it. */
static void skip_byte_order_mark(FILE *file)
{
    for (const char *mark = "\xef\xbb\xbf"; *mark; mark++) {
        int byte = getc(file);
        if (byte != (uint8_t)*mark) {
            ungetc(byte, file);
            return;
        }
    }
}

struct baseline *baseline_read(const char *path)
{
    FILE *file = fopen(path, "re");
    if (file)
        skip_byte_order_mark(file);
    if (!file || ferror(file)) {
        text_warn("cannot read %s: %s", path, strerror(errno));
        if (file)
            fclose(file);
        return NULL;
    }
    json_error_t error;
    json_t *json = json_loadf(file, 0, &error);
    fclose(file);
    struct baseline *baseline = zeroed(1, sizeof *baseline);
    baseline->path = path;
    const char *fault = json ? read_report(json, baseline) : error.text;
    json_decref(json);
    if (!fault)
        return baseline;
    text_warn("%s: %s; --baseline takes a whole file that --json wrote", path, fault);
    baseline_free(baseline);
    return NULL;
}

/* By range, as two sets of traces may split the same code differently. */
static bool was_covered(const struct old_module *old, uint64_t address)
{
    uint32_t i = INDEX_BELOW(old->blocks, address);
    return i != NO_INDEX && address - old->blocks.items[i].address < old->blocks.items[i].size;
}

static void compare_function(const struct old_module *old, uint64_t old_address,
                             struct module *module, uint32_t index)
{
    const struct function *function = &module->program.functions.items[index];
    struct totals *totals = &module->functions[index].totals;
    for (uint32_t i = function->first_block; i < function->first_block + function->block_count;
         i++) {
        uint64_t offset = module->program.blocks.items[i].address - function->address;
        bool before = was_covered(old, old_address + offset), now = module->blocks[i].hits != 0;
        module->blocks[i].change = before == now ? CHANGE_NONE : now ? CHANGE_GAINED : CHANGE_LOST;
        totals->gained += now && !before;
        totals->lost += before && !now;
    }
    module->totals.gained += totals->gained;
    module->totals.lost += totals->lost;
}

static void compare_same_build(const struct old_module *old, struct module *module)
{
    const struct program *program = &module->program;
    for (uint32_t i = 0; i < program->functions.count; i++)
        compare_function(old, program->functions.items[i].address, module, i);
    /* Some code is found only by running it. */
    for (uint32_t i = 0; i < old->blocks.count; i++) {
        uint64_t address = old->blocks.items[i].address;
        uint32_t below = INDEX_BELOW(program->blocks, address);
        module->totals.lost +=
            below == NO_INDEX ||
            address - program->blocks.items[below].address >= program->blocks.items[below].size;
    }
}

/* The one function with this name, or NULL. */
static const struct old_function *find_function(const struct old_module *old, char *name)
{
    const struct old_function key = {.name = name}, *first = old->functions.items;
    uint32_t count = old->functions.count;
    const struct old_function *found =
        count ? bsearch(&key, first, count, sizeof key, compare_names) : NULL;
    if (!found || (found > first && compare_names(found - 1, &key) == 0) ||
        (found + 1 < first + count && compare_names(found + 1, &key) == 0))
        return NULL;
    return found;
}

static void compare_other_build(const struct old_module *old, struct module *module)
{
    const struct program *program = &module->program;
    uint32_t compared = 0;
    for (uint32_t i = 0; i < program->functions.count; i++) {
        const struct function *function = &program->functions.items[i];
        const struct old_function *before = find_function(old, module->functions[i].name);
        if (!function->symbol || !before || before->size != function_size(program, function))
            continue;
        compare_function(old, before->address, module, i);
        compared++;
    }
    warnx("%s is another build than in the baseline; only the %" PRIu32 " of its %" PRIu32
          " functions that kept their symbol and size are compared",
          module->name, compared, program->functions.count);
}

/* The same build if the baseline has it, and else one with the same name. */
static struct old_module *match_module(struct baseline *baseline, const struct module *module)
{
    struct old_module *match = NULL;
    for (uint32_t i = 0; i < baseline->modules.count; i++) {
        struct old_module *old = &baseline->modules.items[i];
        if (old->identity == module->identity)
            return old;
        if (!old->matched && strcmp(old->name, module->name) == 0)
            match = old;
    }
    return match;
}

void baseline_compare(struct baseline *baseline, struct report *report)
{
    report->baseline = baseline->path;
    for (uint32_t i = 0; i < report->modules.count; i++) {
        struct module *module = report->modules.items[i];
        struct old_module none = {.identity = module->identity};
        struct old_module *old = match_module(baseline, module);
        if (!old)
            old = &none;
        old->matched = true;
        if (old->identity == module->identity)
            compare_same_build(old, module);
        else
            compare_other_build(old, module);
        report->totals.gained += module->totals.gained;
        report->totals.lost += module->totals.lost;
    }
    for (uint32_t i = 0; i < baseline->modules.count; i++) {
        const struct old_module *old = &baseline->modules.items[i];
        if (old->matched || !old->blocks.count)
            continue;
        warnx("%s is only in the baseline; its %" PRIu32 " covered blocks count as lost", old->name,
              old->blocks.count);
        report->totals.lost += old->blocks.count;
    }
}

void baseline_free(struct baseline *baseline)
{
    if (!baseline)
        return;
    for (uint32_t i = 0; i < baseline->modules.count; i++) {
        struct old_module *module = &baseline->modules.items[i];
        for (uint32_t k = 0; k < module->functions.count; k++)
            free(module->functions.items[k].name);
        ARRAY_FREE(module->functions);
        ARRAY_FREE(module->blocks);
        free(module->name);
    }
    ARRAY_FREE(baseline->modules);
    free(baseline);
}
