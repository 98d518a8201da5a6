#include "cli/triage_options.h"

#include "cli/corpus_options.h"
#include "cli/memory.h"
#include "cli/numbers.h"
#include "cli/remembered.h"

#include <string.h>
#include <unistd.h>

#define MAX_JOBS 1024

enum {
    KEY_MINIMIZE = 0x700,
    KEY_JSON,
    KEY_BRIEF,
    KEY_DEBUG_DIR,
};

static const struct argp_option option_list[] = {
    {"input", 'i', "FILES", 0, "A file, a folder of them or an AFL++ output folder; repeatable", 0},
    {"minimize", KEY_MINIMIZE, "DIR", OPTION_ARG_OPTIONAL,
     "Write a smallest input for each bug (default: in OUT/minimal, or else ./minimal)", 0},
    {"json", KEY_JSON, "FILE", 0, "Also write the bugs as JSON", 0},
    {"brief", KEY_BRIEF, NULL, 0, "Print only the line for each bug", 0},
    {"jobs", 'j', "N", 0, "Run N inputs at a time (default: one per CPU)", 0},
    {"extension", 'e', "EXT", 0,
     "The extension of the file that replaces @@ (default: the one that all inputs have)", 0},
    {"debug-dir", KEY_DEBUG_DIR, "DIR", 0, "Also look for separate debug files here", 0},
    {0},
};

static void recall(struct triage_options *options, struct argp_state *state)
{
    const char *first = options->paths.items[0];

    if (access(first, F_OK) != 0)
        err(EXIT_FAILURE, "cannot read %s", first);
    if (!remembered_recall(first, &options->target))
        argp_error(state, "'%s' is no folder of 'ptedge fuzz', so type the target after '--'",
                   first);
    for (uint32_t i = 0; i < options->paths.count; i++)
        options->paths.items[i] = remembered_typed_path(options->paths.items[i]);
    options->json = remembered_typed_path(options->json);
    options->debug_dir = remembered_typed_path(options->debug_dir);
    options->minimal_folder = remembered_typed_path(options->minimal_folder);
    options->default_folder = remembered_typed_path(options->default_folder);
}

static void check_usage(struct triage_options *options, struct argp_state *state)
{
    unsigned typed_ms = options->target.timeout_ms;

    if (!options->paths.count)
        argp_error(state, "give the output folder of 'ptedge fuzz', or -i FILES and a target");
    if (!options->target.argv && !options->target.library)
        recall(options, state);
    options->target.timeout_ms = typed_ms; /* a campaign's is too short to judge by */
    target_options_require_target(&options->target, state);
    if (options->target.input_file)
        options->jobs = 1; /* as there is one such file */
}

/* Words before "--" are inputs, as a shell makes them of `-i crashes/id*`. */
static bool is_command(const struct argp_state *state, bool has_input_option)
{
    for (int i = state->next; !state->quoted && i < state->argc; i++)
        if (strcmp(state->argv[i], "--") == 0)
            return false;
    return state->quoted || has_input_option;
}

static error_t parse_option(int key, char *text, struct argp_state *state)
{
    struct triage_options *options = state->input;

    switch (key) {
    case ARGP_KEY_INIT:
        state->child_inputs[0] = &options->target;
        return 0;
    case 'i':
        state->hook = options; /* as a mark that there was one */
        PUSH(options->paths, text);
        return 0;
    case KEY_MINIMIZE:
        options->minimizes = true;
        options->minimal_folder = text && *text ? text : NULL;
        return 0;
    case KEY_JSON:
        if (!*text)
            argp_error(state, "the name for --json is empty");
        options->json = text;
        return 0;
    case KEY_BRIEF:
        options->is_brief = true;
        return 0;
    case 'j':
        options->jobs = jobs_option(state, text, MAX_JOBS);
        return 0;
    case 'e':
        options->target.input_extension = extension_option(state, text);
        return 0;
    case KEY_DEBUG_DIR:
        options->debug_dir = folder_option("--debug-dir", text);
        return 0;
    case ARGP_KEY_ARG:
        if (is_command(state, state->hook && !options->target.library))
            target_options_take_command(&options->target, state);
        else
            PUSH(options->paths, text);
        return 0;
    case ARGP_KEY_END:
        check_usage(options, state);
        return 0;
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

void triage_options_parse(struct triage_options *options, int argc, char **argv)
{
    const struct argp_child children[] = {{&target_options_argp, 0, "Running a target:", 1}, {0}};
    const struct argp argp = {
        .options = option_list,
        .parser = parse_option,
        .args_doc = "OUT\n-i FILES -- TARGET [ARGUMENT...]",
        .doc =
            "Sort crashes and hangs into bugs, and give an account of each, the worst first.\v"
            "An input replaces @@ in the arguments, or else is standard input. The output folder "
            "of 'ptedge fuzz' remembers its target. Here --timeout is 10000 by default, or 1000 "
            "for a campaign's hangs, and every input has its heap checked.\n\n"
            "Examples:\n"
            "  ptedge triage out --minimize\n"
            "  ptedge triage --json bugs.json -i crashes -- ./program @@",
        .children = children};

    *options = (struct triage_options){.jobs = usable_cpus(), .default_folder = "minimal"};
    argp_parse(&argp, argc, argv, ARGP_IN_ORDER, NULL, options);
}

void triage_options_free(struct triage_options *options)
{
    ARRAY_FREE(options->paths);
    target_options_free(&options->target);
}
