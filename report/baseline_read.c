/* Reads a JSON report as a stream, since as a tree it would take 14 times its size. */
#include "report/baseline.h"
#include "report/json_memory.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <yajl/yajl_parse.h>

/* The objects that matter. Each lies in an array of the one before, and so two levels deeper. */
enum level {
    LEVEL_REPORT,
    LEVEL_MODULE,
    LEVEL_ITEM, /* a function or a block */
    LEVEL_COUNT,
};

enum field {
    FIELD_FORMAT,
    FIELD_VERSION,
    FIELD_MODULES,
    FIELD_NAME,
    FIELD_IDENTITY,
    FIELD_FUNCTIONS,
    FIELD_BLOCKS,
    FIELD_ADDRESS,
    FIELD_SIZE,
    FIELD_HITS,
    FIELD_OTHER,
};

struct json_object {
    enum field field; /* whose value is being read */
    bool has[FIELD_OTHER + 1];
    uint64_t numbers[FIELD_OTHER + 1];
    char name[TEXT_SIZE];
};

struct baseline_reader {
    struct baseline *baseline;
    yajl_handle parser;
    jmp_buf out_of_memory;
    struct json_object objects[LEVEL_COUNT];
    size_t depth, levels; /* the open objects and arrays, and those of them that are in `objects` */
    size_t line;
    bool ended;
    const char *fault;
};

int compare_old_functions(const void *left, const void *right)
{
    return strcmp(((const struct old_function *)left)->name,
                  ((const struct old_function *)right)->name);
}

static void need(struct baseline_reader *reader, bool had_memory)
{
    if (!had_memory)
        longjmp(reader->out_of_memory, 1);
}

static bool expect(struct baseline_reader *reader, bool condition, const char *fault)
{
    if (!condition && !reader->fault)
        reader->fault = fault;
    return !reader->fault;
}

/* The object that the next key or value is directly in, or NULL if that does not matter. */
static struct json_object *current(struct baseline_reader *reader)
{
    return reader->depth + 1 == 2 * reader->levels ? &reader->objects[reader->levels - 1] : NULL;
}

static int read_key(void *reader, const unsigned char *key, size_t size)
{
    static const char *const keys[] = {"format",    "version", "modules", "name", "identity",
                                       "functions", "blocks",  "address", "size", "hits"};
    struct json_object *object = current(reader);
    enum field field = 0;
    while (object && field < FIELD_OTHER &&
           (strlen(keys[field]) != size || memcmp(keys[field], key, size) != 0))
        field++;
    if (object)
        object->field = field;
    return true;
}

static int read_string(void *reader, const unsigned char *bytes, size_t size)
{
    struct json_object *object = current(reader);
    char text[TEXT_SIZE], *end;
    if (!object)
        return true;
    *(char *)mempcpy(text, bytes, size < sizeof text ? size : sizeof text - 1) = '\0';
    if (object->field == FIELD_FORMAT) {
        object->has[FIELD_FORMAT] = strcmp(text, JSON_FORMAT) == 0;
    } else if (object->field == FIELD_NAME) {
        object->has[FIELD_NAME] = PRINTABLE(text, object->name);
    } else if (object->field == FIELD_IDENTITY || object->field == FIELD_ADDRESS) {
        object->numbers[object->field] = strtoull(text, &end, 16);
        object->has[object->field] = end != text && !*end;
    }
    return true;
}

static bool has_known_version(struct baseline_reader *reader)
{
    return expect(reader, reader->objects[LEVEL_REPORT].has[FIELD_VERSION],
                  "its format version is not the one that this ptedge reads");
}

static int read_number(void *context, const char *digits, size_t size)
{
    struct baseline_reader *reader = context;
    struct json_object *object = current(reader);
    char text[32], *end;
    if (!object || size >= sizeof text)
        return true;
    *(char *)mempcpy(text, digits, size) = '\0';
    if (object->field == FIELD_SIZE || object->field == FIELD_HITS) {
        object->numbers[object->field] = strtoull(text, &end, 10);
        object->has[object->field] = *text != '-' && !*end;
    } else if (object->field == FIELD_VERSION && object == reader->objects) {
        object->has[FIELD_VERSION] = strtod(text, NULL) == JSON_VERSION;
        /* The rest of another version may be laid out otherwise. */
        return !object->has[FIELD_FORMAT] || has_known_version(reader);
    }
    return true;
}

static bool lists_next_level(const struct baseline_reader *reader)
{
    enum field field = reader->objects[reader->levels - 1].field;
    return reader->levels == LEVEL_MODULE ? field == FIELD_MODULES
                                          : reader->levels == LEVEL_ITEM &&
                                                (field == FIELD_FUNCTIONS || field == FIELD_BLOCKS);
}

static int start_array(void *context)
{
    struct baseline_reader *reader = context;
    struct json_object *object = current(reader);
    if (object && lists_next_level(reader))
        object->has[object->field] = true;
    reader->depth++;
    return true;
}

static int end_array(void *reader)
{
    ((struct baseline_reader *)reader)->depth--;
    return true;
}

static int start_object(void *context)
{
    struct baseline_reader *reader = context;
    if (reader->depth++ != 2 * reader->levels || (reader->levels && !lists_next_level(reader)))
        return true;
    if (reader->levels == LEVEL_MODULE)
        need(reader, ARRAY_PUSH(reader->baseline->modules, (struct old_module){0}));
    struct json_object *object = &reader->objects[reader->levels++];
    memset(object->has, 0, sizeof object->has);
    return true;
}

static bool end_item(struct baseline_reader *reader, struct old_module *module)
{
    const struct json_object *item = &reader->objects[LEVEL_ITEM];
    uint64_t address = item->numbers[FIELD_ADDRESS], size = item->numbers[FIELD_SIZE];
    bool has_range = item->has[FIELD_ADDRESS] && item->has[FIELD_SIZE];
    if (reader->objects[LEVEL_MODULE].field == FIELD_BLOCKS) {
        need(reader, !item->numbers[FIELD_HITS] ||
                         ARRAY_PUSH(module->blocks, (struct old_block){address, size}));
        return expect(reader, has_range && item->has[FIELD_HITS],
                      "a block needs an address, and whole numbers for size and hits");
    }
    need(reader,
         ARRAY_PUSH(module->functions, (struct old_function){strdup(item->name), address, size}) &&
             module->functions.items[module->functions.count - 1].name);
    return expect(reader, has_range && item->has[FIELD_NAME],
                  "a function needs an address, a name and a whole number for size");
}

static bool end_module(struct baseline_reader *reader, struct old_module *module)
{
    const struct json_object *object = &reader->objects[LEVEL_MODULE];
    need(reader, (module->name = strdup(object->name)));
    module->identity = object->numbers[FIELD_IDENTITY];
    SORT(module->blocks, compare_addresses);
    SORT(module->functions, compare_old_functions);
    return expect(reader,
                  object->has[FIELD_NAME] && object->has[FIELD_IDENTITY] &&
                      object->has[FIELD_FUNCTIONS] && object->has[FIELD_BLOCKS],
                  "a module needs a name, an identity, functions and blocks");
}

static bool end_report(struct baseline_reader *reader)
{
    const bool *has = reader->objects[LEVEL_REPORT].has;
    reader->ended = true;
    return expect(reader, has[FIELD_FORMAT], "not a coverage report") &&
           has_known_version(reader) && expect(reader, has[FIELD_MODULES], "it lists no modules");
}

static int end_object(void *context)
{
    struct baseline_reader *reader = context;
    bool matters = current(reader) != NULL;
    reader->depth--;
    if (!matters)
        return true;
    if (--reader->levels == LEVEL_REPORT)
        return end_report(reader);
    struct old_module *module =
        &reader->baseline->modules.items[reader->baseline->modules.count - 1];
    return reader->levels == LEVEL_MODULE ? end_module(reader, module) : end_item(reader, module);
}

static bool feed(struct baseline_reader *reader, const unsigned char *bytes, size_t size)
{
    bool fine = yajl_parse(reader->parser, bytes, size) == yajl_status_ok;
    for (size_t i = fine ? size : yajl_get_bytes_consumed(reader->parser); i--;)
        reader->line += bytes[i] == '\n';
    return expect(reader, fine,
                  reader->ended ? "more follows the end of the report" : "this is not JSON");
}

static bool parse(struct baseline_reader *reader, FILE *file, struct error *error)
{
    static const yajl_callbacks callbacks = {.yajl_number = read_number,
                                             .yajl_string = read_string,
                                             .yajl_start_map = start_object,
                                             .yajl_map_key = read_key,
                                             .yajl_end_map = end_object,
                                             .yajl_start_array = start_array,
                                             .yajl_end_array = end_array};
    const char *path = reader->baseline->path;
    unsigned char bytes[65536];
    if (setjmp(reader->out_of_memory))
        return error_no_memory(error);
    reader->parser = yajl_alloc(&callbacks, JSON_MEMORY(reader->out_of_memory), reader);
    /* Some editors start a file with a byte order mark, which JSON does not allow. */
    size_t size = fread(bytes, 1, 3, file);
    if (size == 3 && memcmp(bytes, "\xef\xbb\xbf", 3) == 0)
        size = 0;
    while (feed(reader, bytes, size) && (size = fread(bytes, 1, sizeof bytes, file)))
        continue;
    if (ferror(file))
        return error_set(error, "cannot read %s: %s", path, strerror(errno));
    return (expect(reader, yajl_complete_parse(reader->parser) == yajl_status_ok,
                   "the file ends too soon") &&
            end_report(reader)) ||
           error_set(error, "%s, line %zu: %s; --baseline takes a whole file that --json wrote",
                     path, reader->line, reader->fault);
}

bool baseline_read(struct baseline *baseline, const char *path, struct error *error)
{
    struct baseline_reader reader = {.baseline = baseline, .line = 1};
    *baseline = (struct baseline){.path = path};
    FILE *file = fopen(path, "re");
    if (!file)
        return error_set(error, "cannot read %s: %s", path, strerror(errno));
    bool fine = parse(&reader, file, error);
    if (reader.parser)
        yajl_free(reader.parser);
    fclose(file);
    return fine;
}

void baseline_free(struct baseline *baseline)
{
    for (uint32_t i = 0; i < baseline->modules.count; i++) {
        struct old_module *module = &baseline->modules.items[i];
        for (uint32_t k = 0; k < module->functions.count; k++)
            free(module->functions.items[k].name);
        ARRAY_FREE(module->functions);
        ARRAY_FREE(module->blocks);
        free(module->name);
    }
    ARRAY_FREE(baseline->modules);
}
