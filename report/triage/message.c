#include "report/triage/message.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

/* The first that the message holds decides. */
static const struct {
    const char *words;
    enum bug_kind kind;
} signs[] = {
    {"has overflowed its stack", BUG_STACK_EXHAUSTION},
    {"fatal error: stack overflow", BUG_STACK_EXHAUSTION},
    {"Sanitizer: stack-overflow", BUG_STACK_EXHAUSTION},
    {"panicked at ", BUG_PANIC},
    {"Sanitizer: heap-buffer-overflow", BUG_HEAP_OVERFLOW_WRITE},
    {"Sanitizer: heap-use-after-free", BUG_USE_AFTER_FREE},
    {"Sanitizer: stack-buffer-overflow", BUG_STACK_OVERFLOW},
    {"Sanitizer: global-buffer-overflow", BUG_BUFFER_OVERFLOW},
    {"Sanitizer: double-free", BUG_DOUBLE_FREE},
    {"Sanitizer: bad-free", BUG_INVALID_FREE},
    {"Sanitizer: ", BUG_SANITIZER},
    {"*** stack smashing detected", BUG_STACK_OVERFLOW},
    {"*** buffer overflow detected", BUG_BUFFER_OVERFLOW},
    {"free(): double free", BUG_DOUBLE_FREE},
    {"double free or corruption (fasttop)", BUG_DOUBLE_FREE},
    {"double free or corruption", BUG_HEAP_CORRUPTION},
    {"(): invalid pointer", BUG_INVALID_FREE},
    {"malloc(): ", BUG_HEAP_CORRUPTION},
    {"realloc(): ", BUG_HEAP_CORRUPTION},
    {"free(): ", BUG_HEAP_CORRUPTION},
    {"malloc_consolidate(): ", BUG_HEAP_CORRUPTION},
    {"corrupted size vs. prev_size", BUG_HEAP_CORRUPTION},
    {"corrupted double-linked list", BUG_HEAP_CORRUPTION},
    {"Fatal glibc error: malloc", BUG_HEAP_CORRUPTION},
};

static const char *line_of(const char *errors, const char *inside)
{
    while (inside && inside > errors && inside[-1] != '\n')
        inside--;
    return inside;
}

static const char *line_starting(const char *errors, const char *words)
{
    for (const char *at = errors; (at = strstr(at, words)); at++)
        if (at == errors || at[-1] == '\n')
            return at;
    return NULL;
}

static const char *last_line(const char *errors)
{
    const char *end = strchr(errors, '\0');

    while (end > errors && strchr(" \t\r\n", end[-1]))
        end--;
    return line_of(errors, end);
}

static void copy_lines(const char *line, bool with_next, char message[MESSAGE_SIZE])
{
    int length = (int)strcspn(line, "\n");
    const char *next = with_next ? line + length + strspn(line + length, "\n ") : "";

    snprintf(message, MESSAGE_SIZE, "%.*s%s%.*s", length, line, *next ? " " : "",
             (int)strcspn(next, "\n"), next);
}

/* Go gives no other sign of its own. */
static const char *go_line(const char *errors)
{
    const char *panic = line_starting(errors, "panic: ");

    return !strstr(errors, "\ngoroutine ") ? NULL
           : panic                         ? panic
                                           : line_starting(errors, "fatal error: ");
}

/* gcc's UBSan prints no summary, only "FILE:LINE:COLUMN: runtime error: WHAT". */
static const char *undefined_behaviour_line(const char *errors)
{
    const char *words = strstr(errors, ": runtime error: ");

    return words && words > errors && isdigit((unsigned char)words[-1]) ? line_of(errors, words)
                                                                        : NULL;
}

enum bug_kind message_read(const char *errors, char message[MESSAGE_SIZE])
{
    const char *line, *go = go_line(errors);

    if (go)
        copy_lines(go, false, message);
    else if ((line = strstr(errors, "panicked at ")))
        copy_lines(line, line[strcspn(line, "\n") - 1] == ':', message);
    else if ((line = line_starting(errors, "terminate called ")))
        copy_lines(line, true, message);
    else if ((line = line_of(errors, strstr(errors, "has overflowed its stack"))) ||
             (line = line_starting(errors, "SUMMARY: ")) ||
             (line = undefined_behaviour_line(errors)))
        copy_lines(line, false, message);
    else
        copy_lines(last_line(errors), false, message);

    for (size_t i = 0; i < sizeof signs / sizeof *signs; i++) {
        if (!strstr(message, signs[i].words))
            continue;
        bool only_reads =
            signs[i].kind == BUG_HEAP_OVERFLOW_WRITE && strstr(errors, "READ of size");
        return only_reads ? BUG_HEAP_OVERFLOW_READ : signs[i].kind;
    }
    return go ? BUG_PANIC : undefined_behaviour_line(message) ? BUG_SANITIZER : BUG_ABORT;
}
