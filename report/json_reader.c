#include "report/json_reader.h"

#include "report/text.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

/* Some editors put one at the start of a file, and JSON does not allow it. */
static void skip_byte_order_mark(FILE *file)
{
    for (const char *mark = "\xef\xbb\xbf"; *mark; mark++) {
        int byte = getc(file);
        if (byte != (unsigned char)*mark) {
            ungetc(byte, file);
            return;
        }
    }
}

bool json_reader_open(struct json_reader *reader, const char *path)
{
    *reader = (struct json_reader){.file = fopen(path, "re")};
    if (reader->file)
        skip_byte_order_mark(reader->file);
    return reader->file && !ferror(reader->file);
}

void json_reader_close(struct json_reader *reader)
{
    if (reader->file)
        fclose(reader->file);
    json_decref(reader->key);
    json_decref(reader->value);
    free(reader->fault);
}

void json_reader_fail(struct json_reader *reader, const char *cause)
{
    if (ferror(reader->file))
        cause = strerror(errno);
    else if (feof(reader->file))
        cause = "the file ends too soon";
    if (!reader->fault)
        reader->fault = text_format("line %zu: %s", reader->newlines + 1, cause);
}

/* The next byte that is not white space. */
static int peek(struct json_reader *reader)
{
    int byte;
    while (isspace(byte = getc_unlocked(reader->file)))
        reader->newlines += byte == '\n';
    return ungetc(byte, reader->file);
}

static bool accept(struct json_reader *reader, char byte)
{
    return !reader->fault && peek(reader) == byte && getc_unlocked(reader->file);
}

static void expect(struct json_reader *reader, char byte)
{
    if (accept(reader, byte))
        return;
    char *cause = text_format("'%c' expected", byte);
    json_reader_fail(reader, cause);
    free(cause);
}

static bool next_between(struct json_reader *reader, size_t index, char opening, char closing)
{
    if (!index)
        expect(reader, opening);
    if (accept(reader, closing))
        return false;
    if (index)
        expect(reader, ',');
    return !reader->fault;
}

bool json_reader_item(struct json_reader *reader, size_t index)
{
    return next_between(reader, index, '[', ']');
}

const char *json_reader_key(struct json_reader *reader, size_t index)
{
    if (!next_between(reader, index, '{', '}'))
        return NULL;
    if (!json_string_value(json_reader_value(reader)))
        json_reader_fail(reader, "a field's name expected");
    json_decref(reader->key);
    reader->key = json_incref(reader->value);
    expect(reader, ':');
    return reader->fault ? NULL : json_string_value(reader->key);
}

/* One at a time, as Jansson would keep what it is given beyond the value. */
static size_t give_byte(void *buffer, size_t size, void *context)
{
    struct json_reader *reader = context;
    if (!size || (reader->last = getc_unlocked(reader->file)) == EOF)
        return 0;
    *(char *)buffer = (char)reader->last;
    reader->newlines += reader->last == '\n';
    reader->given++;
    return 1;
}

const json_t *json_reader_value(struct json_reader *reader)
{
    json_error_t error;
    if (reader->fault)
        return NULL;
    json_decref(reader->value);
    reader->given = 0;
    reader->value =
        json_load_callback(give_byte, reader, JSON_DECODE_ANY | JSON_DISABLE_EOF_CHECK, &error);
    /* Only the byte after a number or a word shows that it has ended. */
    if (reader->given > (size_t)error.position)
        reader->newlines -= ungetc(reader->last, reader->file) == '\n';
    if (!reader->value)
        json_reader_fail(reader, error.text);
    return reader->value;
}

void json_reader_skip(struct json_reader *reader)
{
    if (peek(reader) != '[')
        json_reader_value(reader);
    else
        for (size_t i = 0; json_reader_item(reader, i); i++)
            json_reader_value(reader);
}

void json_reader_end(struct json_reader *reader)
{
    if (peek(reader) != EOF || ferror(reader->file))
        json_reader_fail(reader, "more follows the end of the report");
}
