#include "harness/target.h"

static ptedge_coverage *decoder_of(void *context)
{
    return ((struct target_coverage *)context)->decoder;
}

static bool make_decoder(void *context, ptedge_image *image, const struct ptedge_config *config)
{
    struct target_coverage *coverage = context;
    coverage->decoder = ptedge_coverage_new(image, config, coverage->cache_size);
    if (coverage->decoder && coverage->slot)
        ptedge_coverage_set_slots(coverage->decoder, coverage->slot, coverage->slot_context);
    return coverage->decoder != NULL;
}

static void begin_run(void *context)
{
    ptedge_coverage_reset(decoder_of(context));
}

static bool feed(void *context, const struct target_stream *stream, const void *bytes, size_t size)
{
    ptedge_coverage_set_image(decoder_of(context), stream->image);
    return ptedge_coverage_feed(decoder_of(context), stream->number, bytes, size) == PTEDGE_OK;
}

static void mark_gap(void *context, const struct target_stream *stream)
{
    ptedge_coverage_set_image(decoder_of(context), stream->image);
    ptedge_coverage_gap(decoder_of(context), stream->number);
}

static void end_streams(void *context)
{
    ptedge_coverage_end(decoder_of(context));
}

struct target_sink target_coverage_sink(struct target_coverage *coverage)
{
    return (struct target_sink){.context = coverage,
                                .open = make_decoder,
                                .begin = begin_run,
                                .trace = feed,
                                .gap = mark_gap,
                                .end = end_streams};
}
