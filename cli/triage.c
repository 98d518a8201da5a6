#include "report/triage/triage.h"

#include "cli/commands.h"
#include "cli/memory.h"
#include "cli/outputs.h"
#include "cli/remembered.h"
#include "cli/triage_options.h"
#include "cli/triage_progress.h"
#include "cli/warning.h"
#include "report/corpus.h"

#include <string.h>

/* AFL++ has a hang confirmed by a run of one second. */
#define HANG_TIMEOUT_MS 1000
#define CRASH_TIMEOUT_MS 10000

static bool list_inputs(const struct triage_options *options, struct corpus *corpus,
                        struct triage *triage, struct error *error)
{
    for (uint32_t i = 0; i < options->paths.count; i++)
        if (!corpus_list(corpus, options->paths.items[i], error))
            return false;
    for (uint32_t i = 0; i < corpus->paths.count; i++) {
        const char *path = corpus->paths.items[i];
        unsigned usual = corpus_names_hang(path) ? HANG_TIMEOUT_MS : CRASH_TIMEOUT_MS;
        PUSH(triage->inputs, (struct triage_input){.path = path,
                                                   .timeout_ms = options->target.timeout_ms
                                                                     ? options->target.timeout_ms
                                                                     : usual});
    }
    corpus_suit_target(corpus, &triage->target);
    return true;
}

static bool write_bugs(const void *triage, size_t index, FILE *out, struct error *error)
{
    (void)index;
    return triage_write_json(triage, out, error);
}

static bool sort_crashes(const struct triage_options *options, struct corpus *corpus,
                         struct triage *triage, struct error *error)
{
    struct output json = {.path = options->json};
    FILE *out = output_is_standard(&json) ? stderr : stdout;

    if (!outputs_check(&json, 1, error) || !list_inputs(options, corpus, triage, error))
        return false;
    char *folder = options->minimal_folder ? NULL
                   : corpus->campaign      ? text_format("%s/minimal", corpus->campaign)
                                           : strdup(options->default_folder);
    if (options->minimizes)
        triage->minimal_folder =
            options->minimal_folder ? options->minimal_folder : allocated(folder);
    bool fine = triage_with_progress(triage, error);
    free(folder);
    if (!fine)
        return false;
    triage_write_list(triage, out);
    if (!options->is_brief)
        triage_write_accounts(triage, out);
    fflush(out);
    return outputs_write(&json, 1, write_bugs, triage, error);
}

int command_triage(int argc, char **argv)
{
    struct triage_options options;
    struct corpus corpus = {.only_failures = true, .warn = warn_printable};
    struct error error;

    triage_options_parse(&options, argc, argv);
    struct triage triage = {.target = options.target,
                            .surroundings = *remembered_surroundings(),
                            .jobs = options.jobs,
                            .files.debug_dir = options.debug_dir};
    bool fine = sort_crashes(&options, &corpus, &triage, &error);
    if (!fine)
        warn_printable("%s", error.text);
    triage_free(&triage);
    corpus_free(&corpus);
    triage_options_free(&options);
    return fine ? EXIT_SUCCESS : EXIT_FAILURE;
}
