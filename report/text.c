#include "report/text.h"

#include "report/arrays.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#define HAVE_DECL_BASENAME 1
#include <libiberty/demangle.h>

/* A short symbol can demangle to gigabytes, by referring back to its own parts. */
#define MAX_DEMANGLED 4096

/* The length of the printable character at `text`, or 0 if there is none. */
static size_t printable_length(const uint8_t *text)
{
    static const uint32_t lowest[] = {[2] = 0xa0, [3] = 0x800, [4] = 0x10000};
    if (*text < 0x80)
        return *text >= ' ' && *text != 0x7f;
    size_t length = *text >= 0xf8   ? 0
                    : *text >= 0xf0 ? 4
                    : *text >= 0xe0 ? 3
                    : *text >= 0xc0 ? 2
                                    : 0;
    uint32_t code = *text & (0x7fu >> length);
    for (size_t i = 1; i < length; i++) {
        if ((text[i] & 0xc0) != 0x80)
            return 0;
        code = code << 6 | (text[i] & 0x3f);
    }
    bool surrogate = code >= 0xd800 && code <= 0xdfff;
    return code < lowest[length] || code > 0x10ffff || surrogate ? 0 : length;
}

char *text_printable(const char *text)
{
    char *result = zeroed(4 * strlen(text) + 1, 1), *end = result;
    while (*text) {
        size_t length = printable_length((const uint8_t *)text);
        if (length)
            end = mempcpy(end, text, length);
        else
            end += sprintf(end, "\\x%02x", (uint8_t)*text);
        text += length ? length : 1;
    }
    return allocated(realloc(result, (size_t)(end - result) + 1));
}

struct demangling {
    char text[MAX_DEMANGLED + 1];
    size_t length;
    jmp_buf too_long;
};

static void append_piece(const char *piece, size_t length, void *context)
{
    struct demangling *demangling = context;
    if (length > MAX_DEMANGLED - demangling->length)
        longjmp(demangling->too_long, 1); /* the callback demanglers hold no heap memory here */
    *(char *)mempcpy(demangling->text + demangling->length, piece, length) = '\0';
    demangling->length += length;
}

static bool demangle(const char *symbol, struct demangling *result)
{
    if (setjmp(result->too_long))
        return false;
    result->length = 0;
    if (rust_demangle_callback(symbol, DMGL_PARAMS, append_piece, result) && result->length)
        return true;
    result->length = 0;
    return cplus_demangle_v3_callback(symbol, DMGL_PARAMS | DMGL_ANSI, append_piece, result) &&
           result->length;
}

char *text_demangled(const char *symbol)
{
    struct demangling result;
    return text_printable(demangle(symbol, &result) ? result.text : symbol);
}

char *text_format(const char *format, ...)
{
    va_list arguments;
    char *text;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    return allocated(length < 0 ? NULL : text);
}

void text_warn(const char *format, ...)
{
    va_list arguments;
    char *text;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    char *printable = text_printable(allocated(length < 0 ? NULL : text));
    warnx("%s", printable);
    free(printable);
    free(text);
}
