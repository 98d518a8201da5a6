#include "cli/commands.h"
#include "cli/cover_corpus.h"
#include "cli/memory.h"
#include "cli/trace_input.h"
#include "cli/warning.h"
#include "report/baseline.h"
#include "report/corpus.h"
#include "report/output/output.h"

#include <inttypes.h>
#include <string.h>

/* Says what went wrong, unless `fine`. */
static bool said(bool fine, const struct error *error)
{
    if (!fine)
        warn_printable("%s", error->text);
    return fine;
}

static bool any_name_matches(const struct target_names *names, const char *path)
{
    for (size_t i = 0; i < names->count; i++)
        if (target_name_matches(names->items[i], path))
            return true;
    return false;
}

static bool is_chosen(const void *context, const char *path)
{
    const struct target_options *target = context;
    return strncmp(path, OWN_VDSO_FOLDER, strlen(OWN_VDSO_FOLDER)) != 0 &&
           (!target->modules.count || any_name_matches(&target->modules, path)) &&
           !any_name_matches(&target->excludes, path);
}

static bool is_in_traces(const char *name, const struct report *report)
{
    for (uint32_t i = 0; i < report->modules.count; i++) {
        const struct module *module = report->modules.items[i];
        if (module->path && target_name_matches(name, module->known_as))
            return true;
    }
    warnx("--module %s matches no file whose code ran; without it, the summary lists them", name);
    return false;
}

static void add_code(void *report, ptedge_image *image, struct ptedge_location *start,
                     const uint8_t *bytes, size_t size)
{
    struct target_code code = {.start = *start, .bytes = bytes, .size = size, .image = image};
    struct error error;
    if (!report_add_code(report, &code, &error))
        errx(EXIT_FAILURE, "%s", error.text);
    *start = code.start;
}

static bool read_traces(const struct cover_options *options, struct report *report)
{
    struct trace_input input = {.options = &options->image,
                                .extras = {.code = add_code, .code_context = report}};
    struct progress progress = progress_start("traces", options->arguments.count);
    struct error error;
    bool decoded_any = false;
    report->wants = is_chosen;
    report->wants_context = &options->target;
    for (uint32_t i = 0; i < options->arguments.count; i++) {
        const char *path = options->arguments.items[i];
        if (!report_add_input(report, path))
            out_of_memory();
        ptedge_coverage *decoder = trace_input_decode(&input, path);
        decoded_any |= decoder != NULL;
        if (!decoder)
            report->inputs.items[i].outcome = OUTCOME_SKIPPED;
        else if (!report_add_run(report, i, decoder, options->image.image, &error))
            errx(EXIT_FAILURE, "%s", error.text);
        progress_update(&progress, i + 1);
    }
    progress_erase(&progress);
    trace_input_free(&input);
    bool fine = decoded_any;
    for (size_t i = 0; fine && i < options->target.modules.count; i++)
        fine = is_in_traces(options->target.modules.items[i], report);
    return fine;
}

static bool collect(struct cover_options *options, struct report *report)
{
    struct error error;
    if (!options->corpora.count)
        return read_traces(options, report);
    struct corpus corpus = {.warn = warn_printable};
    bool fine = true;
    for (uint32_t i = 0; fine && i < options->corpora.count; i++)
        fine = said(corpus_list(&corpus, options->corpora.items[i], &error), &error);
    corpus_suit_target(&corpus, &options->target);
    for (uint32_t i = 0; i < corpus.paths.count; i++) /* which the report now owns */
        PUSH(report->inputs, (struct report_input){.path = corpus.paths.items[i]});
    ARRAY_FREE(corpus.paths);
    return fine && cover_run_corpus(options, report);
}

static char *title_of(const struct cover_options *options)
{
    const struct target_options *target = &options->target;
    if (target->library)
        return text_format("%s%s%s", target->library, target->function ? " " : "",
                           target->function ? target->function : "");
    if (!target->argv && options->arguments.count > 1)
        return text_format("%s and %" PRIu32 " more", options->arguments.items[0],
                           options->arguments.count - 1);
    char *title = strdup(options->arguments.items[0]);
    for (uint32_t i = 1; title && i < options->arguments.count; i++) {
        char *longer = text_format("%s %s", title, options->arguments.items[i]);
        free(title);
        title = longer;
    }
    return title;
}

static bool write_report(const void *report, size_t kind, FILE *out, struct error *error)
{
    static report_writer *const writers[OUTPUT_COUNT] = {[OUTPUT_DRCOV] = write_drcov,
                                                         [OUTPUT_LCOV] = write_lcov,
                                                         [OUTPUT_JSON] = write_json,
                                                         [OUTPUT_HTML] = write_html};
    return writers[kind](report, out, error);
}

static bool publish(struct cover_options *options, const struct report *report)
{
    struct error error;
    FILE *summary = stdout;
    for (size_t i = 0; i < OUTPUT_COUNT; i++)
        if (output_is_standard(&options->outputs[i]))
            summary = stderr;
    bool fine = said(write_summary(report, summary, &error), &error);
    fflush(summary);
    if (options->outputs[OUTPUT_LCOV].path && !report_has_lines(report)) {
        warn_printable(
            "%s is not written: lcov needs DWARF line numbers, and no module has any. Give "
            "separate debug files with --debug-dir, or use --html DIR, which needs none",
            options->outputs[OUTPUT_LCOV].path);
        options->outputs[OUTPUT_LCOV].path = NULL;
        fine = false;
    }
    if (!said(outputs_write(options->outputs, OUTPUT_COUNT, write_report, report, &error), &error))
        return false;
    char page[PATH_MAX], shown[TEXT_SIZE];
    if (options->outputs[OUTPUT_HTML].path && output_file(&options->outputs[OUTPUT_HTML], page))
        fprintf(summary, "\nOpen %s\n", PRINTABLE(page, shown));
    fflush(summary);
    return fine;
}

static bool meets_threshold(const struct cover_options *options, struct coverage_share blocks)
{
    if (100.0 * (double)blocks.covered / (double)blocks.total >= options->fail_under)
        return true;
    warnx("%.1f%% of the blocks ran, which is below --fail-under %g", share_percent(blocks),
          options->fail_under);
    return false;
}

/* A program that wants a file name prints the same usage text for every input. */
static bool seems_to_ignore_input(const struct cover_options *options, const struct report *report)
{
    enum {
        FEWEST_INPUTS = 5
    };
    for (uint32_t i = 0; i < options->arguments.count; i++)
        if (strstr(options->arguments.items[i], "@@"))
            return false;
    return !target_takes_input(&options->target) && options->target.argv &&
           report->inputs.count >= FEWEST_INPUTS &&
           report->inputs.items[0].new_blocks == report->totals.blocks.covered;
}

static bool cover(struct cover_options *options, struct baseline *baseline, struct report *report)
{
    struct error error;
    if ((options->baseline && !said(baseline_read(baseline, options->baseline, &error), &error)) ||
        !said(outputs_check(options->outputs, OUTPUT_COUNT, &error), &error) ||
        !collect(options, report) || !said(report_analyse(report, &error), &error))
        return false;
    if (!report->totals.blocks.covered) {
        warnx("no code of the chosen modules ran, so there is no report");
        return false;
    }
    if (report->source && report->incomplete_inputs)
        warnx("%" PRIu32
              " runs lost some of their trace, so counts may be low; the JSON names them",
              report->incomplete_inputs);
    if (seems_to_ignore_input(options, report))
        warnx("no input reached more than the first; if the target does not read standard input, "
              "put @@ where it takes a file name");
    if (report->source)
        cover_study_corpus(options, report);
    if (options->baseline)
        baseline_compare(baseline, report);
    bool published = publish(options, report);
    return meets_threshold(options, report->totals.blocks) && published &&
           (report->source || !report->outcomes[OUTCOME_SKIPPED]);
}

int command_cover(int argc, char **argv)
{
    struct cover_options options;
    cover_options_parse(&options, argc, argv);
    char *title = allocated(title_of(&options));
    struct report report = {.title = title, .debug_dir = options.debug_dir, .warn = warn_printable};
    struct baseline baseline = {0};
    bool fine = cover(&options, &baseline, &report);

    baseline_free(&baseline);
    report_free(&report);
    free(title);
    cover_options_free(&options);
    return fine ? EXIT_SUCCESS : EXIT_FAILURE;
}
