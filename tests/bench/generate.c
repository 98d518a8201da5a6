#include "tests/bench/generate.h"

#include "harness/target.h"
#include "tests/bench/trace_set.h"

#include <err.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#define MAX_CHANGED_BYTES 16
#define TIMEOUT_MS 5000

struct recorder {
    FILE *trace;         /* NULL outside a run */
    uint64_t first, end; /* of the traced code */
};

static FILE *create(const char *folder, const char *name)
{
    char *path = join_text(folder, name);
    FILE *file = fopen(path, "w");

    if (!file)
        err(EXIT_FAILURE, "%s", path);
    free(path);
    return file;
}

static void finish(FILE *file, const char *folder)
{
    if (ferror(file) || fclose(file) != 0)
        err(EXIT_FAILURE, "cannot write to %s", folder);
}

static bool keep_trace(void *context, const struct target_stream *stream, const void *bytes,
                       size_t size)
{
    struct recorder *recorder = context;

    (void)stream;
    return !recorder->trace || fwrite(bytes, 1, size, recorder->trace) == size;
}

static void keep_range(void *context, const struct target_mapping *mapping)
{
    struct recorder *recorder = context;

    if (mapping->traced && mapping->size > recorder->end - recorder->first) {
        recorder->first = mapping->address;
        recorder->end = mapping->address + mapping->size;
    }
}

static void write_image(const char *folder, ptedge_image *image, const struct recorder *recorder)
{
    FILE *addresses = create(folder, "/image.addr"), *pages = create(folder, "/image.dump"),
         *filter = create(folder, "/filter");

    for (uint64_t address = recorder->first; address < recorder->end; address += PAGE_BYTES) {
        uint8_t page[PAGE_BYTES] = {0};
        ptedge_image_read(image, NULL, address, page, sizeof page);
        fwrite(&address, sizeof address, 1, addresses);
        fwrite(page, sizeof page, 1, pages);
    }
    fprintf(filter, "%#" PRIx64 " %#" PRIx64 "\n", recorder->first, recorder->end - 1);
    finish(addresses, folder);
    finish(pages, folder);
    finish(filter, folder);
}

static void mutate(const struct trace *seed, uint8_t *mutant, unsigned short random[3])
{
    memcpy(mutant, seed->bytes, seed->size);
    for (long left = 1 + nrand48(random) % MAX_CHANGED_BYTES; left && seed->size; left--)
        mutant[(size_t)nrand48(random) % seed->size] = (uint8_t)nrand48(random);
}

void generate_set(const struct generation *generation)
{
    const char *module = generation->module ? generation->module : generation->command[0];
    const struct target_options options = {.argv = generation->command,
                                           .source = target_source_named("emulated"),
                                           .mode = TARGET_MODE_FORK,
                                           .modules = {&module, 1},
                                           .timeout_ms = TIMEOUT_MS,
                                           .pass_input = true};
    struct recorder recorder = {0};
    const struct target_sink sink = {
        .context = &recorder, .trace = keep_trace, .mapping = keep_range};
    struct trace seed = read_file(generation->seed, "");
    uint8_t *mutant = allocate(seed.size + 1);
    unsigned short random[3] = {1, 2, 3};
    struct error error;
    struct target_result result;

    struct target *target = target_open(&options, &sink, &error);
    if (!target)
        errx(EXIT_FAILURE, "%s", error.text);
    if (mkdir(generation->folder, 0777) != 0)
        err(EXIT_FAILURE, "%s: a set needs a new folder", generation->folder);
    for (size_t i = 0; i < generation->count; i++) {
        char name[32];
        snprintf(name, sizeof name, "/%06zu.pt", i);
        mutate(&seed, mutant, random);
        recorder.trace = create(generation->folder, name);
        if (!target_run(target, &(struct target_input){mutant, seed.size}, &result, &error))
            errx(EXIT_FAILURE, "%s", error.text);
        finish(recorder.trace, generation->folder);
        recorder.trace = NULL;
    }
    write_image(generation->folder, target_image(target), &recorder);
    target_close(target);
    free(mutant);
    free(seed.bytes);
}
