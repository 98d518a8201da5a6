#include "cli/cover_corpus.h"

#include "cli/memory.h"
#include "cli/progress.h"
#include "cli/remembered.h"
#include "cli/triage_progress.h"
#include "cli/warning.h"
#include "feedback/input.h"
#include "feedback/pool.h"

#include <malloc.h>
#include <sys/param.h>

#define LARGE_ALLOCATION (128 << 10)
#define FEW_INPUTS 32
#define KNOWN_HANG_MS 1000

struct corpus_run {
    struct report *report;
    struct progress progress;
    uint32_t finished;
};

static const char *path_of(void *context, uint32_t index)
{
    return ((struct corpus_run *)context)->report->inputs.items[index].path;
}

/* A check takes many times as long as a run. */
static bool checks_heap(void *context, uint32_t index)
{
    return ((struct corpus_run *)context)->report->inputs.count <= FEW_INPUTS ||
           input_is_named_as_crash(path_of(context, index));
}

/* A library that was loaded but never ran belongs in the report too. */
static bool add_module(void *context, const struct target_mapping *mapping, struct error *error)
{
    const struct ptedge_module *module;
    return !mapping->traced ||
           ptedge_image_module(mapping->image, mapping->path, &module) != PTEDGE_OK ||
           report_add_module(((struct corpus_run *)context)->report, module, error);
}

static bool add_code(void *context, struct target_code *code, struct error *error)
{
    return report_add_code(((struct corpus_run *)context)->report, code, error);
}

static void print_notice(void *context, const char *text)
{
    progress_erase(&((struct corpus_run *)context)->progress);
    warn_printable("%s", text);
}

static bool add_run(void *context, uint32_t index, struct runner *runner,
                    const struct runner_outcome *outcome, struct error *error)
{
    struct corpus_run *corpus = context;
    struct report_input *input = &corpus->report->inputs.items[index];
    struct target *target = runner_target(runner);
    corpus->report->source = target_source_name(target_info(target)->source);
    corpus->report->bits = target_info(target)->bits;
    input->outcome = outcome->run.timed_out    ? OUTCOME_HUNG
                     : outcome->run.crash.kind ? OUTCOME_CRASHED
                                               : OUTCOME_EXITED;
    input->incomplete = outcome->run.lost;
    if (outcome->unconfirmed) {
        progress_erase(&corpus->progress);
        warn_printable("%s crashed, but not again in a fresh process", input->path);
    }
    if (outcome->run.crash.heap) {
        progress_erase(&corpus->progress);
        warn_printable("%s: %s", input->path,
                       heap_error_summary(outcome->run.crash.heap, (char[HEAP_SUMMARY_SIZE]){0}));
    }
    progress_update(&corpus->progress, ++corpus->finished);
    return report_add_run(corpus->report, index, runner_decoder(runner), target_image(target),
                          error);
}

static void skip(void *context, uint32_t index, const char *why)
{
    struct corpus_run *corpus = context;
    corpus->report->inputs.items[index].outcome = OUTCOME_SKIPPED;
    progress_erase(&corpus->progress);
    warn_printable("skipping %s: %s", path_of(context, index), why);
    progress_update(&corpus->progress, ++corpus->finished);
}

bool cover_run_corpus(const struct cover_options *options, struct report *report)
{
    struct corpus_run corpus = {report, progress_start("inputs", report->inputs.count), 0};
    struct pool_work work = {
        .runner = {.target = options->target,
                   .cache_size = options->image.cache_size,
                   .warm_up = true},
        .jobs = options->jobs,
        .count = report->inputs.count,
        .context = &corpus,
        .path = path_of,
        .checks_heap = checks_heap,
        .mapped = add_module,
        .generated = add_code,
        .ran = add_run,
        .skipped = skip,
        .notice = print_notice,
    };
    struct error error;
    work.runner.target.stateless = true;
    /* Left to adapt, malloc would keep the jobs' caches once freed, under the analysis. */
    mallopt(M_MMAP_THRESHOLD, LARGE_ALLOCATION);
    bool done = pool_run(&work, &error);
    progress_erase(&corpus.progress);
    if (!done)
        warn_printable("%s", error.text);
    return done;
}

static void sort_crashes(const struct cover_options *options, struct report *report)
{
    struct triage *triage = &report->triage;
    unsigned timeout_ms = options->target.timeout_ms;
    struct error error;
    *triage = (struct triage){.target = options->target,
                              .surroundings = *remembered_surroundings(),
                              .jobs = options->jobs,
                              .files.debug_dir = options->debug_dir};
    for (uint32_t i = 0; i < report->inputs.count; i++) {
        const struct report_input *input = &report->inputs.items[i];
        bool hung = input->outcome == OUTCOME_HUNG;
        if (hung || input->outcome == OUTCOME_CRASHED)
            PUSH(triage->inputs,
                 (struct triage_input){.path = input->path,
                                       .timeout_ms =
                                           hung ? MIN(timeout_ms, KNOWN_HANG_MS) : timeout_ms});
    }
    if (!triage_with_progress(triage, &error)) {
        warn_printable("the page lacks its crashes: %s", error.text);
        triage_free(triage);
    }
}

void cover_study_corpus(const struct cover_options *options, struct report *report)
{
    struct error error;
    if (report->bits == 64 && !report_read_operands(report, &options->target, &error))
        warn_printable("the frontier lacks its operands: %s", error.text);
    if (options->outputs[OUTPUT_HTML].path)
        sort_crashes(options, report);
}
