/* libipt at its best: file sections in a section cache, which is what gives it a block cache. */
#include "tests/bench/decoders.h"

#include <intel-pt.h>
#include <stdlib.h>

static void *open_libipt(const struct trace_set *set)
{
    struct pt_image_section_cache *cache = pt_iscache_alloc(NULL);
    struct pt_image *image = pt_image_alloc(NULL);
    char *path = join_text(set->pages, ".dump");

    pt_iscache_set_limit(cache, UINT64_C(1) << 32);
    for (size_t page = 0, count; page < set->page_count; page += count ? count : 1) {
        count = trace_set_adjacent_pages(set, page);
        if (count)
            pt_image_add_cached(image, cache,
                                pt_iscache_add_file(cache, path, page * PAGE_BYTES,
                                                    count * PAGE_BYTES, set->page_addresses[page]),
                                NULL);
    }
    free(path);
    return image;
}

static struct pt_config configure(const struct trace *trace)
{
    struct pt_config config;

    pt_config_init(&config);
    config.begin = trace->bytes;
    config.end = trace->bytes + trace->size;
    config.errata.bdm70 = 1;
    return config;
}

static bool decode_blocks(void *image, const struct trace *trace)
{
    struct pt_config config = configure(trace);
    struct pt_block_decoder *decoder = pt_blk_alloc_decoder(&config);
    struct pt_event event;
    struct pt_block block;

    pt_blk_set_image(decoder, image);
    int status = pt_blk_sync_forward(decoder);
    while (status >= 0)
        status = status & pts_event_pending ? pt_blk_event(decoder, &event, sizeof event)
                                            : pt_blk_next(decoder, &block, sizeof block);
    pt_blk_free_decoder(decoder);
    return status == -pte_eos;
}

static bool decode_instructions(void *image, const struct trace *trace)
{
    struct pt_config config = configure(trace);
    struct pt_insn_decoder *decoder = pt_insn_alloc_decoder(&config);
    struct pt_event event;
    struct pt_insn instruction;

    pt_insn_set_image(decoder, image);
    int status = pt_insn_sync_forward(decoder);
    while (status >= 0)
        status = status & pts_event_pending
                     ? pt_insn_event(decoder, &event, sizeof event)
                     : pt_insn_next(decoder, &instruction, sizeof instruction);
    pt_insn_free_decoder(decoder);
    return status == -pte_eos;
}

const struct decoder libipt_blocks = {open_libipt, decode_blocks};
const struct decoder libipt_instructions = {open_libipt, decode_instructions};
