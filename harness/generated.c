/* Code that the target generates or rewrites: it comes as bytes, a block at a time. */
#include "harness/state.h"

#include <stdio.h>

/* Edge IDs are made from it, with a region's number added, so it must stay as it is. */
#define GENERATED_IDENTITY UINT64_C(0x67656e6572617400)

static bool locate(ptedge_image *image, uint64_t address, struct ptedge_location *location)
{
    struct ptedge_code code;
    if (!ptedge_image_next_code(image, NULL, address, &code) || code.start.address != address)
        return false;
    *location = code.start;
    return true;
}

bool source_has_place(struct source_host *host, const struct source_code *code)
{
    struct ptedge_location place;
    if (!locate(spaces_image(host, code->pid), code->address, &place) || !place.module)
        return false;
    return !code->region || (place.module->identity == GENERATED_IDENTITY + code->region &&
                             place.offset == code->offset);
}

static bool name_region(ptedge_image *image, uint32_t region, const struct ptedge_module **module)
{
    char name[32];
    snprintf(name, sizeof name, "[generated %u]", region);
    return ptedge_image_name_module(image, name, GENERATED_IDENTITY + region, module) == PTEDGE_OK;
}

void source_code(struct source_host *host, const struct source_code *reported)
{
    struct target_code code = {.pid = reported->pid,
                               .start = {.address = reported->address, .offset = reported->offset},
                               .bytes = reported->bytes,
                               .size = reported->size,
                               .image = spaces_image(host, reported->pid)};
    bool is_patch = !reported->region && locate(code.image, reported->address, &code.start);
    if (!is_patch && !name_region(code.image, reported->region, &code.start.module)) {
        host->sink_failed = true;
        return;
    }
    if (host->sink.code)
        host->sink.code(host->sink.context, &code);
    host->sink_failed |= ptedge_image_add_code(code.image, code.bytes, code.size, &code.start, NULL,
                                               0) == PTEDGE_ERROR_MEMORY;
}
