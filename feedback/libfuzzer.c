#include "feedback/libfuzzer.h"

#include "feedback/guide.h"
#include "feedback/input.h"

#include <string.h>
#include <sys/param.h>

/* libFuzzer does not say which input it turns to. So the guide visits the last that reached a new
 * edge, and after so many mutations whichever is at hand. */
#define MUTATIONS_BETWEEN_VISITS 1024

static struct runner_options runner_options;
static struct guide guide;
static input_buffer last_find;
static bool has_candidates;

/* libFuzzer finds this section by name, clears it before each input and reads it afterwards. */
__attribute__((section("__libfuzzer_extra_counters"),
               aligned(64))) static uint8_t counters[MAP_DEFAULT_SIZE];

struct runner *libfuzzer_open(struct runner_options options,
                              void (*warn)(const char *format, ...)
                                  __attribute__((format(printf, 1, 2))),
                              struct error *error)
{
    options.warm_up = options.target.pass_input = options.target.end_after_crash = true;
    options.unconfirmed_folder = "unconfirmed"; /* beside libFuzzer's own crash files */
    options.heap_folder = "heap_errors";
    if (!options.target.heap_check)
        options.target.heap_check = HEAP_CHECK_NEW;
    runner_options = options;
    guide = (struct guide){
        .runner = runner_open(&options, error), .options = &runner_options, .warn = warn};
    return guide.runner;
}

bool libfuzzer_run(struct runner *runner, const struct target_input *input,
                   struct runner_outcome *outcome, struct error *error)
{
    uint64_t edges = edge_map_edges(runner_edges(runner));

    if (!runner_run(runner, input, NULL, counters, outcome, error))
        return false;
    guide_note_run(&guide, counters, outcome);
    if (!has_candidates && !outcome->run.timed_out &&
        edge_map_edges(runner_edges(runner)) > edges && input->size &&
        ARRAY_RESERVE(last_find, input->size)) {
        memcpy(last_find.items, input->data, input->size);
        last_find.count = (uint32_t)input->size;
    }
    if (outcome->run.timed_out) /* keeps the input out of the corpus */
        memset(counters, 0, sizeof counters);
    return true;
}

size_t libfuzzer_mutate(uint8_t *data, size_t size, size_t max_size, unsigned seed)
{
    static unsigned mutations;
    struct candidate candidate;

    guide.seed = seed;
    if (!has_candidates && (last_find.count || ++mutations % MUTATIONS_BETWEEN_VISITS == 0)) {
        has_candidates =
            guide_visit(&guide, &(struct target_input){last_find.count ? last_find.items : data,
                                                       last_find.count ? last_find.count : size});
        last_find.count = 0;
    }
    if (!has_candidates || !(has_candidates = guide_next(&guide, &candidate)))
        return 0;
    size = MIN(candidate.input.size, max_size);
    memcpy(data, candidate.input.data, size);
    return size;
}
