#include "report/baseline.h"

#include "report/json_reader.h"
#include "report/text.h"

#include <errno.h>
#include <inttypes.h>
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

static bool read_hex(const json_t *json, uint64_t *value)
{
    const char *text = json_string_value(json);
    char *end;
    if (!text)
        return false;
    *value = strtoull(text, &end, 16);
    return end != text && !*end;
}

static bool read_count(const json_t *json, uint64_t *value)
{
    *value = (uint64_t)json_integer_value(json);
    return json_is_integer(json) && json_integer_value(json) >= 0;
}

static bool read_name(const json_t *json, char **name)
{
    *name = json_is_string(json) ? printable_copy(json_string_value(json)) : NULL;
    return *name != NULL;
}

static int compare_names(const void *left, const void *right)
{
    return strcmp(((const struct old_function *)left)->name,
                  ((const struct old_function *)right)->name);
}

static void read_blocks(struct json_reader *reader, struct old_module *module)
{
    for (size_t i = 0; json_reader_item(reader, i); i++) {
        const json_t *item = json_reader_value(reader);
        struct old_block block;
        uint64_t hits;
        if (!read_hex(json_object_get(item, "address"), &block.address) ||
            !read_count(json_object_get(item, "size"), &block.size) ||
            !read_count(json_object_get(item, "hits"), &hits))
            json_reader_fail(reader,
                             "a block needs an address, and whole numbers for size and hits");
        else if (hits)
            PUSH(module->blocks, block);
    }
    SORT(module->blocks, compare_addresses);
}

static void read_functions(struct json_reader *reader, struct old_module *module)
{
    for (size_t i = 0; json_reader_item(reader, i); i++) {
        const json_t *item = json_reader_value(reader);
        struct old_function function;
        if (!read_hex(json_object_get(item, "address"), &function.address) ||
            !read_count(json_object_get(item, "size"), &function.size) ||
            !read_name(json_object_get(item, "name"), &function.name))
            json_reader_fail(reader,
                             "a function needs an address, a name and a whole number for size");
        else
            PUSH(module->functions, function);
    }
    SORT(module->functions, compare_names);
}

static void read_module(struct json_reader *reader, struct old_module *module)
{
    bool has_identity = false, has_blocks = false, has_functions = false;
    const char *key;
    for (size_t i = 0; (key = json_reader_key(reader, i)); i++) {
        if (strcmp(key, "name") == 0 && !module->name) {
            read_name(json_reader_value(reader), &module->name);
        } else if (strcmp(key, "identity") == 0) {
            has_identity = read_hex(json_reader_value(reader), &module->identity);
        } else if (strcmp(key, "blocks") == 0) {
            has_blocks = true;
            read_blocks(reader, module);
        } else if (strcmp(key, "functions") == 0) {
            has_functions = true;
            read_functions(reader, module);
        } else {
            json_reader_skip(reader);
        }
    }
    if (!module->name || !has_identity || !has_blocks || !has_functions)
        json_reader_fail(reader, "a module needs a name, an identity, functions and blocks");
}

static void read_report(struct json_reader *reader, struct baseline *baseline)
{
    bool is_report = false, has_version = false, has_modules = false;
    const char *key;
    for (size_t i = 0; (key = json_reader_key(reader, i)); i++) {
        if (strcmp(key, "format") == 0) {
            const char *format = json_string_value(json_reader_value(reader));
            is_report = format && strcmp(format, JSON_FORMAT) == 0;
        } else if (strcmp(key, "version") == 0) {
            has_version = json_number_value(json_reader_value(reader)) == JSON_VERSION;
            if (is_report && !has_version)
                break; /* the rest may be laid out otherwise */
        } else if (strcmp(key, "modules") == 0) {
            has_modules = true;
            for (size_t k = 0; json_reader_item(reader, k); k++) {
                PUSH(baseline->modules, (struct old_module){0});
                read_module(reader, &baseline->modules.items[baseline->modules.count - 1]);
            }
        } else {
            json_reader_skip(reader);
        }
    }
    if (!is_report)
        json_reader_fail(reader, "not a coverage report");
    else if (!has_version)
        json_reader_fail(reader, "its format version is not the one that this ptedge reads");
    else if (!has_modules)
        json_reader_fail(reader, "it lists no modules");
    json_reader_end(reader);
}

struct baseline *baseline_read(const char *path)
{
    struct json_reader reader;
    struct baseline *baseline = NULL;
    if (json_reader_open(&reader, path)) {
        baseline = zeroed(1, sizeof *baseline);
        baseline->path = path;
        read_report(&reader, baseline);
    } else {
        text_warn("cannot read %s: %s", path, strerror(errno));
    }
    if (reader.fault) {
        text_warn("%s, %s; --baseline takes a whole file that --json wrote", path, reader.fault);
        baseline_free(baseline);
        baseline = NULL;
    }
    json_reader_close(&reader);
    return baseline;
}

/* By range, as two sets of traces may split the same code differently. */
static bool was_covered(const struct old_module *old, uint64_t address)
{
    uint32_t i = INDEX_BELOW(old->blocks, address);
    return i < old->blocks.count &&
           address - old->blocks.items[i].address < old->blocks.items[i].size;
}

static void compare_function(const struct old_module *old, uint64_t old_address,
                             struct module *module, uint32_t index)
{
    const struct function *function = &module->cfg.functions.items[index];
    struct totals *totals = &module->functions[index].totals;
    for (uint32_t i = function->first_block; i < function->first_block + function->block_count;
         i++) {
        uint64_t offset = module->cfg.blocks.items[i].address - function->address;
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
    const struct cfg *cfg = &module->cfg;
    for (uint32_t i = 0; i < cfg->functions.count; i++)
        compare_function(old, cfg->functions.items[i].address, module, i);
    /* Some code is found only by running it. */
    for (uint32_t i = 0; i < old->blocks.count; i++) {
        uint64_t address = old->blocks.items[i].address;
        uint32_t below = INDEX_BELOW(cfg->blocks, address);
        module->totals.lost += below == NO_INDEX || address - cfg->blocks.items[below].address >=
                                                        cfg->blocks.items[below].size;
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
    const struct cfg *cfg = &module->cfg;
    uint32_t compared = 0;
    for (uint32_t i = 0; i < cfg->functions.count; i++) {
        const struct function *function = &cfg->functions.items[i];
        const struct old_function *before = find_function(old, module->functions[i].name);
        if (!function->symbol || !before || before->size != function_size(cfg, function))
            continue;
        compare_function(old, before->address, module, i);
        compared++;
    }
    warnx("%s is another build than in the baseline; only the %" PRIu32 " of its %" PRIu32
          " functions that kept their symbol and size are compared",
          module->name, compared, cfg->functions.count);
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
