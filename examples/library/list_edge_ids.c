/* Edge IDs: decodes a perf.data, and prints each edge's ID and its byte of AFL++'s map. */
#include "example.h"

static size_t map_size = 65536;

static void print_edge(void *context, const struct ptedge_edge *edge)
{
    uint32_t slot = ptedge_edge_slot(&map_size, edge);

    if (slot != PTEDGE_NO_SLOT)
        fprintf(context, "%016" PRIx64 ": byte %" PRIu32 ", count %" PRIu64 "\n",
                ptedge_edge_id(&edge->from, &edge->to), slot, edge->count);
}

int main(int argc, char **argv)
{
    if (argc != 2)
        errx(2, "usage: list_edge_ids PERF.DATA");
    ptedge_image *image = allocated(ptedge_image_new());
    struct ptedge_recording_options options = {.message = print_message};
    ptedge_recording *recording;
    check(ptedge_recording_open(argv[1], image, &options, &recording), argv[1]);

    const struct ptedge_config *config = &ptedge_recording_info(recording)->config;
    ptedge_coverage *coverage = allocated(ptedge_coverage_new(image, config, 64 << 20));
    check(ptedge_recording_decode(recording, coverage), "decoding");
    check(ptedge_coverage_edges(coverage, print_edge, stdout), "counting");

    ptedge_coverage_free(coverage);
    ptedge_recording_close(recording);
    ptedge_image_free(image);
    return EXIT_SUCCESS;
}
