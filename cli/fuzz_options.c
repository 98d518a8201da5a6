#include "cli/fuzz_options.h"

#include "cli/numbers.h"
#include "cli/runner_options.h"
#include "cli/target_options.h"
#include "feedback/afl/instance.h"

#include <errno.h>
#include <string.h>

#define MAX_NAME_LENGTH 20 /* afl-fuzz takes 24, and we may add a number */

enum {
    KEY_NO_MUTATOR = 0x100,
    KEY_NO_DICTIONARY
};

static const struct argp_option own_options[] = {
    {NULL, 'i', "SEEDS", 0, "A folder of sample inputs; not needed to resume", 0},
    {NULL, 'o', "OUT", 0, "The output folder; a campaign found there is resumed", 0},
    {"jobs", 'j', "N", 0, "Run N instances of afl-fuzz (1)", 0},
    {NULL, 'M', "NAME", 0, "Name the instances after NAME; the first is the main one", 0},
    {NULL, 'S', "NAME", 0, "As -M, but with no main instance, for further machines", 0},
    {"no-mutator", KEY_NO_MUTATOR, NULL, 0, "Do not load ptedge's mutator", 0},
    {"no-dictionary", KEY_NO_DICTIONARY, NULL, 0, "Do not offer the target's constants", 0},
};
#define OWN_OPTION_COUNT (sizeof own_options / sizeof *own_options)

/* The rest of afl-fuzz's options, from 4.04 to 4.21. */
#define AFL_WITH_VALUE "abBceEFgGIlLmpPstTVx"
#define AFL_FLAGS "ACdDhnNOQRUWXYzZ"
#define AFL_OTHER_COVERAGE "AcnOQUWXY"

static void pass_on(struct argp_state *state, int letter, const char *value)
{
    struct fuzz_options *options = state->input;
    const char name[] = {'-', (char)letter, '\0'};
    const char *words[] = {name, value};

    for (size_t i = 0; i < 2 && words[i]; i++) {
        char *copy = ARRAY_RESERVE(options->afl_options, 1) ? strdup(words[i]) : NULL;
        if (!copy) {
            argp_failure(state, EXIT_FAILURE, ENOMEM, "cannot keep the options");
            return;
        }
        options->afl_options.items[options->afl_options.count++] = copy;
    }
}

static bool is_passed_on(const struct fuzz_options *options, int letter)
{
    const char name[] = {'-', (char)letter, '\0'};

    for (size_t i = 0; i < options->afl_options.count; i++)
        if (strcmp(options->afl_options.items[i], name) == 0)
            return true;
    return false;
}

static error_t parse_afl_option(int key, const char *text, struct argp_state *state)
{
    struct fuzz_options *options = state->input;

    if (key < 'A' || key > 'z')
        return ARGP_ERR_UNKNOWN;
    if (strchr(AFL_OTHER_COVERAGE, key))
        argp_error(state,
                   "afl-fuzz's -%c needs other instrumentation than ptedge's; run such an "
                   "afl-fuzz beside this one, with -S and the same -o",
                   key);
    /* afl-fuzz refuses MOpt together with a custom mutator, unless told to run both. */
    if (key == 'L' && strcmp(text, "-1") != 0)
        options->no_mutator = true;
    pass_on(state, key, text);
    return 0;
}

static void check_seeds(struct campaign *campaign, struct argp_state *state)
{
    if (campaign->seeds && strcmp(campaign->seeds, "-") == 0)
        campaign->seeds = NULL;
    for (unsigned i = 0; !campaign->seeds && i < campaign->jobs; i++)
        if (!instance_resumes(campaign, i))
            argp_error(state, "-i SEEDS is needed, as %s holds no queue to resume",
                       instance_path(campaign, i, "").text);
}

static void finish(struct fuzz_options *options, struct argp_state *state)
{
    struct campaign *campaign = &options->campaign;
    char timeout[16];

    if (!campaign->output)
        argp_error(state, "-o OUT is needed");
    if (!campaign->name) {
        campaign->name = CAMPAIGN_DEFAULT_NAME;
        campaign->has_main = campaign->jobs > 1;
    }
    check_seeds(campaign, state);
    if (campaign->jobs > 1 && (options->runner.target.input_file || is_passed_on(options, 'b')))
        argp_error(state, "-%c cannot be shared by several jobs",
                   options->runner.target.input_file ? 'f' : 'b');

    if (options->runner.target.timeout_ms) {
        if (is_passed_on(options, 't'))
            argp_error(state, "--timeout and -t are the same: give one");
        snprintf(timeout, sizeof timeout, "%u", options->runner.target.timeout_ms);
        pass_on(state, 't', timeout);
        options->runner.target.timeout_ms = 0;
    }
    if (!ARRAY_RESERVE(options->afl_options, 1))
        argp_failure(state, EXIT_FAILURE, ENOMEM, "cannot keep the options");
    campaign->afl_options = options->afl_options.items;
    campaign->afl_options[options->afl_options.count] = NULL;
}

static error_t parse_option(int key, char *text, struct argp_state *state)
{
    struct fuzz_options *options = state->input;
    struct campaign *campaign = &options->campaign;

    switch (key) {
    case ARGP_KEY_INIT:
        state->child_inputs[0] = &options->runner;
        campaign->jobs = 1;
        return 0;
    case 'i':
        campaign->seeds = text;
        return 0;
    case 'o':
        campaign->output = text;
        return 0;
    case 'j':
        campaign->jobs = jobs_option(state, text, CAMPAIGN_MAX_JOBS);
        return 0;
    case 'M':
    case 'S':
        if (!*text || strlen(text) > MAX_NAME_LENGTH || strpbrk(text, "/.:"))
            argp_error(state, "-%c takes up to %d letters, digits, - and _", key, MAX_NAME_LENGTH);
        campaign->name = text;
        campaign->has_main = key == 'M';
        return 0;
    case 's':
        if (!parse_number(text, &options->rng_seed))
            argp_error(state, "-s takes a number, not '%s'", text);
        campaign->rng_seed = &options->rng_seed;
        return 0;
    case 'T':
        campaign->banner = text;
        return 0;
    case 'h':
        argp_state_help(state, stdout, ARGP_HELP_STD_HELP);
        return 0;
    case KEY_NO_MUTATOR:
        options->no_mutator = true;
        return 0;
    case KEY_NO_DICTIONARY:
        campaign->no_dictionary = true;
        return 0;
    case ARGP_KEY_END:
        finish(options, state);
        return 0;
    default:
        return parse_afl_option(key, text, state);
    }
}

static struct argp_option *add_hidden(struct argp_option *next, const char *letters,
                                      const char *value)
{
    for (; *letters; letters++)
        *next++ = (struct argp_option){.key = *letters, .arg = value, .flags = OPTION_HIDDEN};
    return next;
}

void fuzz_options_parse(int argc, char **argv, struct fuzz_options *options)
{
    struct argp_option table[OWN_OPTION_COUNT + sizeof AFL_WITH_VALUE + sizeof AFL_FLAGS] = {0};
    const struct argp parser = {
        .options = table,
        .parser = parse_option,
        .args_doc = "-i SEEDS -o OUT [--] TARGET [ARGUMENT...]\n"
                    "-i SEEDS -o OUT --library LIB [--function NAME]",
        .doc =
            "Fuzz a program or a library with afl-fuzz. In the target's arguments, @@ stands for "
            "the input file; without it the input comes on standard input.\v"
            "Other options, such as -V SECONDS, -x DICTIONARY and -t MS, go to afl-fuzz.",
        .children = runner_options_children,
    };

    memcpy(table, own_options, sizeof own_options);
    add_hidden(add_hidden(table + OWN_OPTION_COUNT, AFL_WITH_VALUE, "VALUE"), AFL_FLAGS, NULL);
    argp_parse(&parser, argc, argv, ARGP_IN_ORDER, NULL, options);
}

void fuzz_options_free(struct fuzz_options *options)
{
    for (size_t i = 0; i < options->afl_options.count; i++)
        free(options->afl_options.items[i]);
    ARRAY_FREE(options->afl_options);
    target_options_free(&options->runner.target);
}
