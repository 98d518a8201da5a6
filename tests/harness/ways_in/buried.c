/* usage: buried FILE [LIBRARY]
 * A program whose parser is reached only past a header, and a library whose parser is hidden. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct context {
    int depth;
    const char *magic;
};

static void descend(struct context *context, const char *bytes, size_t size);

static void cleanup(void)
{
    puts("cleanup");
    fflush(stdout);
}

/* NOLINTBEGIN(misc-no-recursion): on purpose */
/* A nested one returns to the same place as the outer. */
static void parse(struct context *context, const char *bytes, size_t size)
{
    if (size && bytes[0] == '(')
        descend(context, bytes + 1, size - 1);
    if (size == 3 && memcmp(bytes, context->magic, size) == 0)
        abort();
    dprintf(STDOUT_FILENO, "parsed %zu at %d\n", size, context->depth);
}

static void descend(struct context *context, const char *bytes, size_t size)
{
    context->depth++;
    parse(context, bytes, size);
    context->depth--;
}
/* NOLINTEND(misc-no-recursion) */

static void hidden(const char *bytes, size_t size)
{
    descend(&(struct context){0, "BUG"}, bytes, size);
}

__attribute__((visibility("default"))) void take_file(const char *path);

void take_file(const char *path)
{
    char bytes[64] = "";
    FILE *file = fopen(path, "re");
    size_t size = file ? fread(bytes, 1, sizeof bytes, file) : 0;
    if (size < 4 || memcmp(bytes, "HEAD", 4) != 0)
        exit(7);
    fclose(file);
    hidden(bytes + 4, size - 4);
    cleanup();
}

int main(int argc, char **argv)
{
    void (*take)(const char *) = take_file;
    if (argc > 2) {
        void *symbol = dlsym(dlopen(argv[2], RTLD_NOW), "take_file");
        memcpy(&take, &symbol, sizeof take);
    }
    take(argv[1]);
    return 8;
}
