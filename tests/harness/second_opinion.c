#include "tests/harness/second_opinion.h"

#include "base/array.h"
#include "libdecode/image/store.h"

#include <err.h>
#include <intel-pt.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#define MOST_STREAMS 64
#define MOST_MODULES 16

static ptedge_image *our_image;
static struct pt_image *their_image;
static ARRAY(uint8_t) streams[MOST_STREAMS];

static struct module {
    const char *name;
    uint64_t start, end, bias;
} modules[MOST_MODULES];
static size_t module_count;

static bool open_images(void *context, ptedge_image *image, const struct ptedge_config *config)
{
    (void)context, (void)config;
    our_image = image;
    their_image = pt_image_alloc(NULL);
    return their_image != NULL;
}

static void begin_run(void *context)
{
    (void)context;
    for (size_t i = 0; i < MOST_STREAMS; i++)
        streams[i].count = 0;
}

static bool keep(void *context, const struct target_stream *stream, const void *bytes, size_t size)
{
    (void)context;
    unsigned i = stream->number;
    if (i >= MOST_STREAMS || !ARRAY_RESERVE(streams[i], size))
        return false;
    memcpy(streams[i].items + streams[i].count, bytes, size);
    streams[i].count += (uint32_t)size;
    return true;
}

static void add_module(void *context, const struct target_mapping *mapping)
{
    (void)context;
    const struct ptedge_module *module;
    if (!mapping->traced)
        return;
    if (module_count == MOST_MODULES ||
        ptedge_image_module(our_image, mapping->path, &module) != PTEDGE_OK ||
        pt_image_add_file(their_image, mapping->path, mapping->offset, mapping->size, NULL,
                          mapping->address) < 0)
        errx(EXIT_FAILURE, "cannot give %s to libipt", mapping->path);
    size_t count;
    const struct image_segment *code = image_module_segments(module, &count);
    while (!code->executable && --count)
        code++;
    modules[module_count++] =
        (struct module){basename(module->path), mapping->address, mapping->address + mapping->size,
                        mapping->address - mapping->offset + code->offset - code->address};
}

static void print_place(uint64_t address)
{
    for (size_t i = 0; i < module_count; i++) {
        if (address >= modules[i].start && address < modules[i].end) {
            printf(" %s %" PRIx64, modules[i].name, address - modules[i].bias);
            return;
        }
    }
    errx(EXIT_FAILURE, "libipt's flow reaches %" PRIx64 ", which is not traced", address);
}

static void print_edge(uint64_t from, uint64_t to)
{
    if (!from)
        return;
    printf("edge");
    print_place(from);
    print_place(to);
    puts(" 1");
}

static int print_flow(struct pt_insn_decoder *decoder)
{
    uint64_t branch = 0; /* the last instruction, if it is one */
    int status = pt_insn_sync_forward(decoder);
    while (status >= 0) {
        if (status & pts_event_pending) {
            struct pt_event event = {0};
            status = pt_insn_event(decoder, &event, sizeof event);
            if (event.type == ptev_async_disabled)
                print_edge(branch, event.variant.async_disabled.at);
            if (event.type == ptev_async_disabled || event.type == ptev_disabled)
                branch = 0;
            continue;
        }
        struct pt_insn instruction = {0};
        status = pt_insn_next(decoder, &instruction, sizeof instruction);
        if (instruction.iclass == ptic_error)
            continue;
        print_edge(branch, instruction.ip);
        branch = instruction.iclass == ptic_other ? 0 : instruction.ip;
        printf("instruction");
        print_place(instruction.ip);
        puts(" 1");
    }
    return status;
}

void second_opinion_print(void)
{
    for (size_t i = 0; i < MOST_STREAMS; i++) {
        if (streams[i].count == 0)
            continue;
        struct pt_config config;
        pt_config_init(&config);
        config.begin = streams[i].items;
        config.end = config.begin + streams[i].count;
        struct pt_insn_decoder *decoder = pt_insn_alloc_decoder(&config);
        pt_insn_set_image(decoder, their_image);
        int status = print_flow(decoder);
        if (status != -pte_eos)
            errx(EXIT_FAILURE, "libipt, in stream %zu: %s", i, pt_errstr(pt_errcode(status)));
        pt_insn_free_decoder(decoder);
    }
}

struct target_sink second_opinion_sink(void)
{
    return (struct target_sink){
        .open = open_images, .begin = begin_run, .trace = keep, .mapping = add_module};
}
