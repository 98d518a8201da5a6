/* The public functions, and the switching between streams. */
#include "libdecode/coverage/decoder.h"

#include "libdecode/image/store.h"

#include <string.h>

#define BUDGET_PER_POOL_BYTE 8
#define MAX_POOL_SIZE ((size_t)16 << 20) /* the blocks that arrays outgrow stay resident */

static void open_pool(ptedge_coverage *coverage)
{
    struct graph *graph = &coverage->reader.walk.graph;
    struct phrases *phrases = &coverage->memo.phrases;
    struct passages *passages = &coverage->memo.passages;
    struct tally *tally = &coverage->tally;
    struct huge_pool *pool = &coverage->pool;
    size_t size = coverage->cache_size / BUDGET_PER_POOL_BYTE;

    pool_open(pool, size < MAX_POOL_SIZE ? size : MAX_POOL_SIZE);
    graph->blocks.pool = graph->links.pool = graph->block_index.pool = graph->link_index.pool =
        pool;
    phrases->states.pool = phrases->records.pool = phrases->places.pool = pool;
    phrases->recent.pool = phrases->state_index.pool = phrases->index.pool = pool;
    passages->bytes.pool = passages->ends.pool = passages->ids.pool = pool;
    passages->entries.pool = passages->index.pool = coverage->strip.copy.pool = pool;
    tally->phrases.hits.pool = tally->links.hits.pool = tally->id_list.pool = pool;
    tally->slot_lists.of_links.pool = tally->slot_lists.of_phrases.pool =
        tally->slot_lists.entries.pool = pool;
    coverage->reader.walk.trail.marks.pool = pool;
}

ptedge_coverage *ptedge_coverage_new(ptedge_image *image, const struct ptedge_config *config,
                                     size_t cache_size)
{
    ptedge_coverage *coverage = calloc(1, sizeof *coverage);

    if (!coverage)
        return NULL;
    if (config)
        coverage->reader.config = *config;
    coverage->reader.config.errata |= HARMLESS_ERRATA;
    coverage->reader.walk.config = &coverage->reader.config;
    coverage->reader.walk.guesses = true;
    coverage->tally.memo = &coverage->memo;
    coverage->image = image;
    coverage->cache_size = cache_size;
    coverage->stream = NO_STREAM;
    open_pool(coverage);
    strip_init(&coverage->strip, coverage->reader.config.errata);
    memo_init(&coverage->memo, &coverage->reader);
    return coverage;
}

void ptedge_coverage_free(ptedge_coverage *coverage)
{
    if (!coverage)
        return;
    for (uint32_t i = 0; i < coverage->parked.count; i++)
        free(coverage->parked.items[i]);
    free(coverage->parked.items);
    edge_table_clear(&coverage->tally.settled);
    tally_drop_marks(&coverage->tally);
    passages_clear(&coverage->memo.passages);
    phrases_clear(&coverage->memo.phrases);
    for (uint32_t i = 0; i < coverage->stores.count; i++)
        image_store_release(coverage->stores.items[i]);
    ARRAY_FREE(coverage->stores);
    strip_free(&coverage->strip);
    walk_free(&coverage->reader.walk);
    pool_close(&coverage->pool);
    free(coverage);
}

void ptedge_coverage_set_image(ptedge_coverage *coverage, ptedge_image *image)
{
    coverage->image = image;
}

static enum ptedge_status status_of(const ptedge_coverage *coverage)
{
    return decoder_failed(coverage) ? PTEDGE_ERROR_MEMORY : PTEDGE_OK;
}

static bool park_stream(ptedge_coverage *coverage)
{
    if (coverage->stream == NO_STREAM)
        return true;
    while (coverage->parked.count <= coverage->stream) {
        if (!ARRAY_RESERVE(coverage->parked, 1))
            return false;
        coverage->parked.items[coverage->parked.count++] = NULL;
    }
    struct parked_stream **parked = &coverage->parked.items[coverage->stream];
    if (!*parked && !(*parked = malloc(sizeof **parked)))
        return false;
    decoder_park(coverage, *parked);
    return true;
}

static bool reads_current_image(const ptedge_coverage *coverage)
{
    const struct graph *graph = &coverage->reader.walk.graph;

    return memcmp(&graph->stamp, image_stamp(coverage->image), sizeof graph->stamp) == 0 &&
           graph->contexts.items[coverage->reader.walk.state.context].has_spaces ==
               image_has_spaces(coverage->image);
}

/* Puts a stream into the reader. */
static enum ptedge_status select_stream(ptedge_coverage *coverage, unsigned stream)
{
    if (stream >= PTEDGE_MAX_STREAMS)
        return PTEDGE_ERROR_LIMIT;
    if (!coverage->image)
        return PTEDGE_ERROR_ARGUMENT;
    if (decoder_failed(coverage) || (stream == coverage->stream && reads_current_image(coverage)))
        return status_of(coverage);

    coverage->out_of_memory |= !park_stream(coverage);
    coverage->stream = stream;
    decoder_hold_store(coverage);
    graph_set_image(&coverage->reader.walk.graph, coverage->image);
    if (stream < coverage->parked.count && coverage->parked.items[stream]) {
        decoder_resume(coverage, coverage->parked.items[stream]);
    } else {
        coverage->reader.position = (struct reader_position){0};
        walk_begin(&coverage->reader.walk, coverage->image);
    }
    return status_of(coverage);
}

enum ptedge_status ptedge_coverage_feed(ptedge_coverage *coverage, unsigned stream,
                                        const void *bytes, size_t size)
{
    enum ptedge_status status = select_stream(coverage, stream);

    if (status != PTEDGE_OK)
        return status;
    coverage->reader.summary.bytes += size;
    decoder_decode(coverage, bytes, size);
    return status_of(coverage);
}

enum ptedge_status ptedge_coverage_gap(ptedge_coverage *coverage, unsigned stream)
{
    enum ptedge_status status = select_stream(coverage, stream);

    if (status != PTEDGE_OK)
        return status;
    coverage->reader.summary.gaps++;
    reader_break(&coverage->reader);
    return status_of(coverage);
}

enum ptedge_status ptedge_coverage_end(ptedge_coverage *coverage)
{
    if (coverage->stream != NO_STREAM && !decoder_failed(coverage))
        reader_break(&coverage->reader);
    for (uint32_t i = 0; i < coverage->parked.count; i++) {
        struct parked_stream *parked = coverage->parked.items[i];
        if (parked && i != coverage->stream)
            decoder_stop(coverage, parked);
        free(parked);
    }
    coverage->parked.count = 0;
    coverage->stream = NO_STREAM;
    return status_of(coverage);
}

/* Lets go of the stores whose images are all gone. There must be no counts and no streams. */
static void release_stores(ptedge_coverage *coverage)
{
    for (uint32_t i = coverage->stores.count; i--;) {
        struct image_store *store = coverage->stores.items[i];
        if (image_store_has_images(store))
            continue;
        decoder_drop_caches(coverage, false);
        coverage->stores.items[i] = coverage->stores.items[--coverage->stores.count];
        image_store_release(store);
    }
}

void ptedge_coverage_reset(ptedge_coverage *coverage)
{
    decoder_count_trail(coverage);
    tally_reset(&coverage->tally);
    if (coverage->stream == NO_STREAM)
        release_stores(coverage);
    coverage->reader.summary = (struct ptedge_summary){0};
}

enum ptedge_status
ptedge_coverage_edges(ptedge_coverage *coverage,
                      void (*visit)(void *context, const struct ptedge_edge *edge), void *context)
{
    const struct edge_table *table = &coverage->tally.settled;

    decoder_count_trail(coverage);
    coverage->out_of_memory |= !tally_settle(&coverage->tally);
    for (uint32_t i = 0; i < table->edges.count; i++)
        visit(context, &table->edges.items[i].edge);
    return status_of(coverage);
}

void ptedge_coverage_set_slots(ptedge_coverage *coverage,
                               uint32_t (*slot)(void *context, const struct ptedge_edge *edge),
                               void *context)
{
    coverage->tally.slot_lists.slot = slot;
    coverage->tally.slot_lists.slot_context = context;
}

enum ptedge_status ptedge_coverage_fill(ptedge_coverage *coverage, uint8_t *map)
{
    if (!coverage->tally.slot_lists.slot || !map)
        return PTEDGE_ERROR_ARGUMENT;
    decoder_count_trail(coverage);
    coverage->out_of_memory = decoder_failed(coverage) || !tally_fill(&coverage->tally, map);
    return status_of(coverage);
}

const struct ptedge_summary *ptedge_coverage_summary(ptedge_coverage *coverage)
{
    coverage->reader.summary.cache_bytes = decoder_cache_bytes(coverage);
    return &coverage->reader.summary;
}
