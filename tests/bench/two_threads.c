#include "tests/bench/two_threads.h"

#include "feedback/map.h"
#include "libdecode/coverage/parallel.h"

#include <err.h>
#include <math.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

static struct parallel_job write_file(const struct trace_set *set, size_t size)
{
    struct parallel_job job = {.descriptor = memfd_create("trace", 0), .lead_in = PARALLEL_LEAD_IN};

    for (size_t i = 0; job.size < size; i = (i + 1) % set->trace_count) {
        const struct trace *trace = &set->traces[i];
        if (write(job.descriptor, trace->bytes, trace->size) != (ssize_t)trace->size)
            err(EXIT_FAILURE, "cannot keep a trace of %zu bytes in memory", size);
        job.size += trace->size;
    }
    return job;
}

static void add_to_digest(void *digest, const struct ptedge_edge *edge)
{
    *(uint64_t *)digest += ptedge_edge_id(&edge->from, &edge->to) * edge->count;
}

/* Returns a digest of the edges. */
static uint64_t decode(ptedge_image *image, struct parallel_job job, unsigned threads)
{
    ptedge_coverage *coverage = ptedge_coverage_new(image, NULL, PTEDGE_DEFAULT_CACHE_SIZE);
    uint64_t digest = 0;

    job.threads = threads;
    if (!coverage || parallel_decode(coverage, &job) != PTEDGE_OK ||
        ptedge_coverage_edges(coverage, add_to_digest, &digest) != PTEDGE_OK)
        errx(EXIT_FAILURE, "out of memory");
    ptedge_coverage_free(coverage);
    return digest;
}

/* Gives each job a process, and the threads between them. */
static double megabytes_per_second(ptedge_image *image, const struct parallel_job *jobs,
                                   unsigned count)
{
    double start = clock_seconds(CLOCK_MONOTONIC), bytes = 0;
    int status;

    for (unsigned i = 0; i < count; i++) {
        bytes += (double)jobs[i].size;
        if (fork() == 0) {
            decode(image, jobs[i], 2 / count);
            _exit(EXIT_SUCCESS);
        }
    }
    for (unsigned i = 0; i < count; i++)
        if (wait(&status) < 0 || status != 0)
            errx(EXIT_FAILURE, "a measurement failed");
    return bytes / 1e6 / (clock_seconds(CLOCK_MONOTONIC) - start);
}

void measure_two_threads(const struct method *method, const struct trace_set *set, size_t size,
                         double speeds[2])
{
    /* The whole, then each half. */
    struct parallel_job jobs[3] = {write_file(set, size), write_file(set, size / 2),
                                   write_file(set, size / 2)};
    ptedge_image *image = trace_set_image(set);

    speeds[0] = speeds[1] = 0;
    for (unsigned turn = 0; turn < 2 * method->rounds; turn++) {
        double *best = &speeds[turn % 2];
        *best = fmax(*best, megabytes_per_second(image, jobs + turn % 2, turn % 2 + 1));
    }
    if (decode(image, jobs[0], 1) != decode(image, jobs[0], 2))
        errx(EXIT_FAILURE, "%s: two threads counted other edges than one", set->name);
    ptedge_image_free(image);
    for (size_t i = 0; i < 3; i++)
        close(jobs[i].descriptor);
}
