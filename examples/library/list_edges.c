/* The coverage decoder: reads a trace from standard input in pieces, and prints its edges. */
#include "example.h"

static void print_edge(void *context, const struct ptedge_edge *edge)
{
    if (edge->kind != PTEDGE_EDGE_START && edge->kind != PTEDGE_EDGE_STOP)
        fprintf(context, "%" PRIx64 " to %" PRIx64 ", count %" PRIu64 "\n", edge->from.address,
                edge->to.address, edge->count);
}

int main(int argc, char **argv)
{
    static uint8_t piece[1 << 16];

    if (argc != 3)
        errx(2, "usage: list_edges CODE ADDRESS <TRACE");
    ptedge_image *image = load_code(argv[1], argv[2]);
    ptedge_coverage *coverage =
        allocated(ptedge_coverage_new(image, NULL, PTEDGE_DEFAULT_CACHE_SIZE));

    for (size_t size; (size = fread(piece, 1, sizeof piece, stdin));)
        check(ptedge_coverage_feed(coverage, 0, piece, size), "decoding");
    if (ferror(stdin))
        err(EXIT_FAILURE, "standard input");
    check(ptedge_coverage_end(coverage), "decoding");
    check(ptedge_coverage_edges(coverage, print_edge, stdout), "counting");

    const struct ptedge_summary *summary = ptedge_coverage_summary(coverage);
    if (summary->errors)
        warnx("the first fault: %s", ptedge_status_text(summary->first_error.status));
    ptedge_coverage_free(coverage);
    ptedge_image_free(image);
    return EXIT_SUCCESS;
}
