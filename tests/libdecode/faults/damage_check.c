/* usage: damage_check COUNT PERF_DATA | damage_check COUNT RAW_TRACE PAGES
 * Damages a real trace in COUNT ways, one at a time. Decoding must end, with all the edges from
 * before the damage and all those from the second PSB after it. */
#include "fuzz/generator/damage.h"
#include "fuzz/generator/require.h"
#include "libdecode/packet/sync.h"
#include "libdecode/perf/perf.h"
#include "tests/libdecode/faults/common.h"

#include <err.h>
#include <fcntl.h>
#include <unistd.h>

/* Longer traces are cut, as each is decoded several times for each damage. */
#define MAX_TRACE_SIZE (24 << 10)

struct subject {
    uint8_t bytes[MAX_TRACE_SIZE];
    size_t size;
    struct ptedge_config config;
    ptedge_image *image, *base;
    struct perf_file *file;
};

static void load_perf_data(struct subject *subject, int descriptor)
{
    REQUIRE(perf_open(descriptor, &(struct perf_options){.image = subject->base}, &subject->file) ==
            PTEDGE_OK);
    struct perf_cursor cursor = {.file = subject->file, .part = perf_info(subject->file)->parts};
    subject->size = cursor.part->size < MAX_TRACE_SIZE ? cursor.part->size : MAX_TRACE_SIZE;
    REQUIRE(perf_read(subject->file, cursor.part, 0, subject->bytes, subject->size) == PTEDGE_OK);
    subject->image = perf_advance(&cursor, subject->bytes, subject->size);
    subject->config = perf_info(subject->file)->config;
}

static void load_raw(struct subject *subject, int descriptor, const char *pages)
{
    ssize_t size = read(descriptor, subject->bytes, sizeof subject->bytes);

    REQUIRE(size > 0 && ptedge_image_add_pages(subject->base, pages, NULL, 0) == PTEDGE_OK);
    subject->size = (size_t)size;
    subject->image = subject->base;
}

static void follow_flow(ptedge_flow *flow, const struct trace *trace)
{
    struct ptedge_item item;
    enum ptedge_status status = PTEDGE_OK;

    ptedge_flow_set_trace(flow, trace->bytes.items, trace->bytes.count);
    while (status != PTEDGE_END) {
        status = ptedge_flow_next(flow, &item);
        if (status != PTEDGE_OK && status != PTEDGE_END && ptedge_flow_resync(flow) != PTEDGE_OK)
            status = ptedge_flow_sync(flow, PTEDGE_SYNC_FORWARD, 0);
    }
}

/* The damage may have eaten the start of one PSB, or may show only after it. */
static size_t second_psb_after(const struct subject *subject, size_t offset)
{
    for (int i = 0; i < 2; i++)
        if (sync_forward(subject->bytes, subject->size, offset + 1, &offset) != PTEDGE_OK)
            return subject->size;
    return offset;
}

/* Returns whether the decoder noticed the damage. */
static bool check_damage(const struct subject *subject, ptedge_coverage *coverage,
                         ptedge_flow *flow, uint64_t seed)
{
    struct trace trace = {0};
    struct edge_counts kept, edges;

    trace_append(&trace, subject->bytes, subject->size);
    size_t intact = damage(&trace, &(struct dice){.state = seed});
    size_t rest = second_psb_after(subject, intact + MAX_DAMAGE_SIZE);
    REQUIRE(decode_raw(coverage, trace.bytes.items, trace.bytes.count, &edges) == PTEDGE_OK);
    bool noticed = ptedge_coverage_summary(coverage)->errors;

    ptedge_coverage_reset(coverage);
    ptedge_coverage_feed(coverage, 0, subject->bytes, intact);
    ptedge_coverage_end(coverage);
    ptedge_coverage_feed(coverage, 0, subject->bytes + rest, subject->size - rest);
    ptedge_coverage_end(coverage);
    REQUIRE(take_edges(coverage, &kept) == PTEDGE_OK);
    if (!counts_include(&edges, &kept))
        errx(EXIT_FAILURE, "damage %ju at %#zx loses edges from before it or from %#zx on",
             (uintmax_t)seed, intact, rest);
    if (seed % 4 == 0)
        follow_flow(flow, &trace);
    counts_free(&kept);
    counts_free(&edges);
    ARRAY_FREE(trace.bytes);
    return noticed;
}

int main(int argc, char **argv)
{
    static struct subject subject;
    unsigned long noticed = 0;

    if (argc < 3 || argc > 4)
        errx(2, "usage: damage_check COUNT PERF_DATA | damage_check COUNT RAW_TRACE PAGES");
    unsigned long count = strtoul(argv[1], NULL, 10);
    int descriptor = open(argv[2], O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        err(EXIT_FAILURE, "cannot read %s", argv[2]);
    subject.base = ptedge_image_new();
    if (argc == 4)
        load_raw(&subject, descriptor, argv[3]);
    else
        load_perf_data(&subject, descriptor);

    ptedge_coverage *coverage =
        ptedge_coverage_new(subject.image, &subject.config, PTEDGE_DEFAULT_CACHE_SIZE);
    ptedge_flow *flow = ptedge_flow_new(subject.image, &subject.config, 0, SIZE_MAX);
    for (unsigned long seed = 0; seed < count; seed++)
        noticed += check_damage(&subject, coverage, flow, seed);
    printf("%lu of %lu damages to %zu bytes were noticed\n", noticed, count, subject.size);
    ptedge_flow_free(flow);
    ptedge_coverage_free(coverage);
    return noticed > count / 4 ? EXIT_SUCCESS : EXIT_FAILURE;
}
