#include "cli/cover_options.h"

#include "cli/corpus_options.h"
#include "cli/memory.h"
#include "cli/numbers.h"
#include "cli/remembered.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#define MAX_JOBS 1024
#define DEFAULT_TIMEOUT_MS 5000
#define NEEDS_INPUTS "running a target needs inputs: add -i CORPUS"

/* Each job has a cache, and a large one would grow with the corpus for little gain. */
#define DEFAULT_CACHE_SIZE ((size_t)8 << 20)

enum {
    KEY_OUTPUT = 0x600, /* plus an enum output_kind */
    KEY_BASELINE = KEY_OUTPUT + OUTPUT_COUNT,
    KEY_FAIL_UNDER,
    KEY_DEBUG_DIR,
};

static const struct argp_option option_list[] = {
    {"input", 'i', "CORPUS", 0,
     "Run a file, a folder of them or an AFL++ output folder; repeatable", 0},
    {"jobs", 'j', "N", 0, "Run N inputs at a time (default: one per CPU)", 0},
    {"extension", 'e', "EXT", 0,
     "The extension of the file that replaces @@ (default: the one that all inputs have)", 0},
    {NULL, 0, NULL, 0, "Outputs, besides the summary:", 1},
    {"html", KEY_OUTPUT + OUTPUT_HTML, "DIR", 0, "Write the page DIR/index.html", 0},
    {"json", KEY_OUTPUT + OUTPUT_JSON, "FILE", 0, "Write every block, with its count", 0},
    {"drcov", KEY_OUTPUT + OUTPUT_DRCOV, "FILE", 0, "Write drcov, for Lighthouse, bncov or Ghidra",
     0},
    {"lcov", KEY_OUTPUT + OUTPUT_LCOV, "FILE", 0, "Write source lines; needs DWARF", 0},
    {"debug-dir", KEY_DEBUG_DIR, "DIR", 0, "Also look for separate debug files here", 0},
    {"baseline", KEY_BASELINE, "OLD.json", 0, "Show what was gained and lost since then", 0},
    {"fail-under", KEY_FAIL_UNDER, "PERCENT", 0, "Exit with 1 if fewer of the blocks ran", 0},
    {0},
};

static double parse_percent(const char *text, struct argp_state *state)
{
    char *end;
    double percent = strtod(text, &end);
    if (end == text || strcmp(end + (*end == '%'), "") != 0 || !(percent >= 0 && percent <= 100))
        argp_error(state, "--fail-under takes a percentage from 0 to 100, not '%s'", text);
    return percent;
}

static bool has_run_options(const struct target_options *target)
{
    return target_takes_input(target) || target->exits.count || target->source || target->mode ||
           target->entry || target->qemu || target->input_extension || target->environment.count ||
           target->timeout_ms != DEFAULT_TIMEOUT_MS;
}

/* A folder is a trace if `perf record --kcore` made it. */
static void check_is_trace(const char *path, struct argp_state *state)
{
    int folder = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (folder >= 0 && faccessat(folder, "data", F_OK, 0) != 0)
        argp_error(state, "'%s' is a folder: put -i before inputs, or name each trace in it", path);
    if (folder >= 0)
        close(folder);
    if (strstr(path, "@@") && access(path, F_OK) != 0)
        argp_error(state, NEEDS_INPUTS);
}

static void recall(struct cover_options *options)
{
    if (!remembered_recall(options->corpora.items[0], &options->target))
        return;
    for (char **word = options->target.argv; word && *word; word++)
        PUSH(options->arguments, *word);
    for (uint32_t i = 0; i < options->corpora.count; i++)
        options->corpora.items[i] = (char *)remembered_typed_path(options->corpora.items[i]);
    for (size_t i = 0; i < OUTPUT_COUNT; i++)
        options->outputs[i].path = remembered_typed_path(options->outputs[i].path);
    options->baseline = remembered_typed_path(options->baseline);
    options->debug_dir = remembered_typed_path(options->debug_dir);
}

static void check_usage(struct cover_options *options, struct argp_state *state)
{
    const struct image_options *image = &options->image;
    if (options->corpora.count && !options->arguments.count && !options->target.library)
        recall(options);
    PUSH(options->arguments, NULL);
    options->arguments.count--;
    if (!options->corpora.count) {
        if (has_run_options(&options->target))
            argp_error(state, NEEDS_INPUTS);
        if (!options->arguments.count)
            argp_error(state, "give -i CORPUS and a target, or recorded traces");
        for (uint32_t i = 0; i < options->arguments.count; i++)
            check_is_trace(options->arguments.items[i], state);
        return;
    }
    if (image->has_code || image->has_cpu || image->sysroot || image->filter_count)
        argp_error(state, "with -i the target's own code is used; choose it with --module");
    options->target.argv = options->arguments.count ? options->arguments.items : NULL;
    target_options_require_target(&options->target, state);
    if (options->target.input_file)
        options->jobs = 1; /* as there is one such file */
}

static void add_argument(struct cover_options *options, char *text, struct argp_state *state)
{
    /* From `-i corpus/NAME* -- TARGET`, the second input would be run as the target. */
    for (int i = state->next; options->corpora.count && !state->quoted && i < state->argc; i++)
        if (strcmp(state->argv[i], "--") == 0)
            argp_error(state,
                       "'%s' stands before '--': each -i takes one file or folder, and the "
                       "target goes after '--'",
                       text);
    PUSH(options->arguments, text);
    /* A target's own options are not ours, with or without "--" before it. */
    while (options->corpora.count && state->next < state->argc)
        PUSH(options->arguments, state->argv[state->next++]);
}

static error_t parse_option(int key, char *text, struct argp_state *state)
{
    struct cover_options *options = state->input;
    if (key >= KEY_OUTPUT && key < KEY_OUTPUT + OUTPUT_COUNT) {
        if (!*text)
            argp_error(state, "an output's name is empty");
        options->outputs[key - KEY_OUTPUT].path = text;
        return 0;
    }
    switch (key) {
    case ARGP_KEY_INIT:
        state->child_inputs[0] = &options->target;
        state->child_inputs[1] = &options->image;
        return 0;
    case 'i':
        PUSH(options->corpora, text);
        return 0;
    case 'j':
        options->jobs = jobs_option(state, text, MAX_JOBS);
        return 0;
    case 'e':
        options->target.input_extension = extension_option(state, text);
        return 0;
    case KEY_BASELINE:
        options->baseline = text;
        return 0;
    case KEY_FAIL_UNDER:
        options->fail_under = parse_percent(text, state);
        return 0;
    case KEY_DEBUG_DIR:
        options->debug_dir = folder_option("--debug-dir", text);
        return 0;
    case ARGP_KEY_ARG:
        add_argument(options, text, state);
        return 0;
    case ARGP_KEY_END:
        check_usage(options, state);
        return 0;
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

void cover_options_parse(struct cover_options *options, int argc, char **argv)
{
    const struct argp_child children[] = {{&target_options_argp, 0, "Running a target:", 2},
                                          {&image_options_argp, 0, "Reading traces:", 3},
                                          {0}};
    const struct argp argp = {
        .options = option_list,
        .parser = parse_option,
        .args_doc = "-i CORPUS -- TARGET [ARGUMENT...]\n-i OUT\nTRACE...",
        .doc = "Report which functions, blocks and branches ran, and which did not.\vAn input "
               "replaces @@ in the arguments, or else is standard input. The output folder of "
               "'ptedge fuzz' remembers its target. Here --timeout is 5000 "
               "by default, and --cache-size is 8M for each job.",
        .children = children};
    *options =
        (struct cover_options){.target = {.timeout_ms = DEFAULT_TIMEOUT_MS, .pass_input = true},
                               .jobs = usable_cpus(),
                               .outputs = {[OUTPUT_HTML] = {.leaf = "index.html"}}};
    argp_parse(&argp, argc, argv, ARGP_IN_ORDER, NULL, options);
    if (!options->image.has_cache_size)
        options->image.cache_size = DEFAULT_CACHE_SIZE;
}

void cover_options_free(struct cover_options *options)
{
    ARRAY_FREE(options->corpora);
    ARRAY_FREE(options->arguments);
    target_options_free(&options->target);
    image_options_free(&options->image);
}
