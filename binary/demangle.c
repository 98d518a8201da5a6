#include "binary/demangle.h"

#include <setjmp.h>
#include <stdbool.h>
#include <string.h>

#define HAVE_DECL_BASENAME 1
#include <libiberty/demangle.h>

/* A short symbol can demangle to gigabytes, by referring back to its own parts. */
#define MAX_DEMANGLED 4096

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

static bool try_demanglers(const char *symbol, struct demangling *result)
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

char *demangle(const char *symbol, char *name, size_t size)
{
    struct demangling result;
    return text_printable(try_demanglers(symbol, &result) ? result.text : symbol, name, size);
}
