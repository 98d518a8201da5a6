#include "report/output/json_writer.h"

#include <inttypes.h>
#include <string.h>

static void append(struct json_writer *json, const char *text, size_t size)
{
    if (json->out) {
        fwrite_unlocked(text, 1, size, json->out);
    } else if (ARRAY_RESERVE(json->text, size + 1)) {
        memcpy(json->text.items + json->text.count, text, size);
        json->text.count += (uint32_t)size;
    } else {
        json->out_of_memory = true;
    }
}

static void print(void *context, const char *text, size_t size)
{
    struct json_writer *json = context;
    if (json->starts_line && size && *text != ',') {
        append(json, "\n", 1);
        json->starts_line = false;
    }
    append(json, text, size);
}

bool json_start(struct json_writer *json, FILE *out, struct error *error)
{
    *json = (struct json_writer){.out = out};
    if (setjmp(json->escape))
        return error_no_memory(error);
    /* With a callback, it allocates nothing more. */
    json->generator = yajl_gen_alloc(JSON_MEMORY(json->escape));
    yajl_gen_config(json->generator, yajl_gen_print_callback, print, json);
    return true;
}

bool json_finish(struct json_writer *json, struct error *error)
{
    yajl_gen_free(json->generator);
    ARRAY_FREE(json->printable);
    ARRAY_FREE(json->text);
    return !json->out_of_memory || error_no_memory(error);
}

static void put_string(yajl_gen generator, const char *text)
{
    yajl_gen_string(generator, (const unsigned char *)text, strlen(text));
}

static yajl_gen after_key(struct json_writer *json, const char *key)
{
    if (key)
        put_string(json->generator, key);
    return json->generator;
}

void json_open(struct json_writer *json, const char *key, char bracket)
{
    (bracket == '{' ? yajl_gen_map_open : yajl_gen_array_open)(after_key(json, key));
}

void json_close(struct json_writer *json, char bracket)
{
    (bracket == '}' ? yajl_gen_map_close : yajl_gen_array_close)(json->generator);
}

void json_count(struct json_writer *json, const char *key, uint64_t count)
{
    json_integer(json, key, (int64_t)count);
}

void json_integer(struct json_writer *json, const char *key, int64_t integer)
{
    yajl_gen_integer(after_key(json, key), integer);
}

void json_address(struct json_writer *json, const char *key, uint64_t address)
{
    char text[sizeof "0x" + 16];
    sprintf(text, "0x%" PRIx64, address);
    put_string(after_key(json, key), text);
}

void json_flag(struct json_writer *json, const char *key, bool flag)
{
    yajl_gen_bool(after_key(json, key), flag);
}

void json_text(struct json_writer *json, const char *key, const char *text)
{
    if (!text)
        yajl_gen_null(after_key(json, key));
    else if (ARRAY_RESERVE(json->printable, TEXT_ESCAPE_LENGTH * strlen(text) + 1))
        put_string(after_key(json, key),
                   text_printable(text, json->printable.items, json->printable.capacity));
    else
        json->out_of_memory = true;
}
