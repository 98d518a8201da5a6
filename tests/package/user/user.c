/* Decodes a short trace with the installed library, and prints its edges. */
#include <ptedge.h>

#include <inttypes.h>
#include <stdio.h>

/* The library has a function of this name too, which must stay its own. */
int packet_parse(void);

int packet_parse(void)
{
    return 0;
}

static void print(void *context, const struct ptedge_edge *edge)
{
    (void)context;
    if (edge->kind == PTEDGE_EDGE_CONDITIONAL)
        printf("%" PRIx64 " %" PRIx64 " %" PRIu64 "\n", edge->from.address, edge->to.address,
               edge->count);
}

int main(void)
{
    static const char code[] = "\x90\x75\xfd"; /* nop; jnz back */
    /* PSB, PSBEND, MODE.Exec for 64 bits, TIP.PGE to 0x1000, three taken branches */
    static const char trace[] = "\x02\x82\x02\x82\x02\x82\x02\x82\x02\x82\x02\x82\x02\x82\x02\x82"
                                "\x02\x23\x99\x01\x31\x00\x10\x1e";
    ptedge_image *image = ptedge_image_new();
    ptedge_coverage *coverage = ptedge_coverage_new(image, NULL, PTEDGE_DEFAULT_CACHE_SIZE);
    bool failed = ptedge_image_add_memory(image, code, sizeof code - 1, 0x1000, NULL, 0) ||
                  ptedge_coverage_feed(coverage, 0, trace, sizeof trace - 1) ||
                  ptedge_coverage_end(coverage) || ptedge_coverage_edges(coverage, print, NULL);
    ptedge_coverage_free(coverage);
    ptedge_image_free(image);
    return failed || packet_parse();
}
