/* Heap errors in words. */
#include "harness/heap_error.h"

#include "base/index.h"
#include "binary/binary.h"
#include "binary/demangle.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

const char *heap_error_summary(const struct heap_error *error, char text[HEAP_SUMMARY_SIZE])
{
    static const char *const accesses[HEAP_ACCESSES] = {[HEAP_READ] = "a read",
                                                        [HEAP_WRITE] = "a write",
                                                        [HEAP_EARLIER_WRITE] = "a write",
                                                        [HEAP_FREE] = "a pointer"};
    const char *name = heap_error_name(error->kind), *plural = error->size == 1 ? "" : "s";
    if (error->kind == HEAP_INVALID_FREE && !error->allocated.depth)
        snprintf(text, HEAP_SUMMARY_SIZE, "%s: a pointer that is not to the heap", name);
    else if (error->kind == HEAP_DOUBLE_FREE)
        snprintf(text, HEAP_SUMMARY_SIZE, "%s: a block of %" PRIu64 " byte%s", name, error->size,
                 plural);
    else
        snprintf(text, HEAP_SUMMARY_SIZE,
                 "%s: %s at offset %" PRId64 " of a block of %" PRIu64 " byte%s", name,
                 accesses[error->access], error->offset, error->size, plural);
    return text;
}

/* The files of one error's frames, each read once. */
struct named_modules {
    struct {
        const char *path;
        struct binary *binary;
    } items[3 * HEAP_STACK_DEPTH];
    size_t count;
};

static const char *function_at(struct named_modules *modules, const struct heap_frame *frame)
{
    size_t i = 0;
    while (i < modules->count && modules->items[i].path != frame->module)
        i++;
    struct binary **binary = &modules->items[i].binary;
    if (i == modules->count) {
        modules->items[modules->count++].path = frame->module;
        *binary = binary_open(frame->module, &(struct error){0});
        if (*binary)
            binary_read_symbols(*binary, &(struct error){0});
    }
    const struct symbol *symbol = *binary ? binary_symbol_around(*binary, frame->address) : NULL;
    return symbol ? symbol->name : NULL;
}

static void print_stack(FILE *out, struct named_modules *modules, const char *heading,
                        const struct heap_stack *stack)
{
    char text[1024];
    if (stack->depth)
        fprintf(out, "\n%s at\n", heading);
    for (const struct heap_frame *frame = stack->frames; frame < stack->frames + stack->depth;
         frame++) {
        const char *function = frame->module ? function_at(modules, frame) : NULL;
        fprintf(out, "  %s%s0x%" PRIx64,
                frame->module ? PRINTABLE(basename(frame->module), text) : "",
                frame->module ? "+" : "", frame->address);
        fprintf(out, "%s%s\n", function ? "  " : "",
                function ? demangle(function, text, sizeof text) : "");
    }
}

char *heap_error_stacks(const struct heap_error *error)
{
    static const char *const headings[HEAP_ACCESSES] = {[HEAP_READ] = "read",
                                                        [HEAP_WRITE] = "written",
                                                        [HEAP_EARLIER_WRITE] =
                                                            "found when the block was freed",
                                                        [HEAP_FREE] = "wrongly freed"};
    struct named_modules modules = {0};
    char *text = NULL;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    if (!out)
        return NULL;
    if (!error->found.depth)
        fputs("\nfound when the run ended\n", out);
    print_stack(out, &modules, headings[error->access], &error->found);
    print_stack(out, &modules, "allocated", &error->allocated);
    print_stack(out, &modules, "freed", &error->freed);
    while (modules.count)
        binary_free(modules.items[--modules.count].binary);
    fclose(out);
    return text;
}

static uint64_t stack_hash(const struct heap_stack *stack, uint64_t hash)
{
    for (unsigned i = 0; i < stack->depth; i++)
        if (stack->frames[i].module)
            hash = XXH3_64bits_withSeed(&stack->frames[i].address, sizeof(uint64_t), hash);
    return hash;
}

uint64_t heap_error_hash(const struct heap_error *error)
{
    return stack_hash(&error->found, stack_hash(&error->allocated, error->kind));
}
