#include "cli/fuzz_options.h"

#include "base/text.h"
#include "cli/memory.h"
#include "cli/numbers.h"
#include "cli/remembered.h"
#include "cli/runner_options.h"
#include "cli/target_options.h"
#include "feedback/afl/instance.h"

#include <errno.h>
#include <fnmatch.h>
#include <string.h>

#define MAP_SIZE "--map-size="
#define CACHE_SIZE "--cache-size="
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
#define AFL_PATHS "BFx"
/* afl-fuzz counts runs from the campaign's first start, and gives -I to a shell. */
#define NOT_REMEMBERED "EIo"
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
    if (key == 'e')
        options->extension = text;
    if (key == 't')
        options->timeout_ms = (unsigned)strtoul(text, NULL, 10);
    pass_on(state, key, strchr(AFL_FLAGS, key) ? NULL : text);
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

/* Adds an option to those that the folder remembers. */
static void note_word(struct fuzz_options *options, char *word)
{
    stored_command_add(&options->command, WORD_FUZZ_OPTION, allocated(word));
    free(word);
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
        parse_afl_option('t', timeout, state);
        note_word(options, text_format("-t%s", timeout));
        options->runner.target.timeout_ms = 0;
    }
    note_word(options, text_format(MAP_SIZE "%zu", options->runner.map_size));
    if (options->runner.cache_size != PTEDGE_DEFAULT_CACHE_SIZE)
        note_word(options, text_format(CACHE_SIZE "%zu", options->runner.cache_size));
    remembered_note_target(&options->command, &options->runner.target);
    if (!ARRAY_RESERVE(options->afl_options, 1))
        argp_failure(state, EXIT_FAILURE, ENOMEM, "cannot keep the options");
    campaign->afl_options = options->afl_options.items;
    campaign->afl_options[options->afl_options.count] = NULL;
}

static error_t take_option(int key, char *text, struct argp_state *state)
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

static error_t take_and_note(int key, char *text, struct argp_state *state)
{
    error_t result = take_option(key, text, state);
    if (!result && key >= 'A' && key <= 'z' && !strchr(NOT_REMEMBERED, key))
        note_word(state->input, text_format("-%c%s", key, text ? text : ""));
    for (size_t i = 0; i < OWN_OPTION_COUNT; i++)
        if (own_options[i].key == key && key > 'z')
            note_word(state->input, text_format("--%s", own_options[i].name));
    return result;
}

/* 0 for a word that is none of ours or of afl-fuzz's. */
static int key_of(const char *word)
{
    for (size_t i = 0; word[0] == '-' && word[1] == '-' && i < OWN_OPTION_COUNT; i++)
        if (!own_options[i].arg && strcmp(word + 2, own_options[i].name) == 0)
            return own_options[i].key;
    return word[0] == '-' && word[1] != '-' ? word[1] : 0;
}

static bool was_typed(const struct fuzz_options *options, uint32_t typed_count, int key)
{
    for (uint32_t i = 0; i < typed_count; i++) {
        int typed = key_of(options->command.words[WORD_FUZZ_OPTION].items[i]);
        if (typed == key || (key == 'M' && typed == 'S') || (key == 'S' && typed == 'M'))
            return true;
    }
    return key == 't' && options->runner.target.timeout_ms;
}

static bool recall_size(const char *word, const char *name, size_t *size, struct argp_state *state)
{
    if (*size != SIZE_NOT_GIVEN || strncmp(word, name, strlen(name)) != 0)
        return false;
    word += strlen(name);
    *size =
        strcmp(name, MAP_SIZE) == 0 ? map_size_option(state, word) : size_option(state, name, word);
    return true;
}

static bool recall_option(char *word, uint32_t typed_count, struct argp_state *state)
{
    struct fuzz_options *options = state->input;
    int key = key_of(word);
    if (!key)
        return recall_size(word, MAP_SIZE, &options->runner.map_size, state) ||
               recall_size(word, CACHE_SIZE, &options->runner.cache_size, state);
    return !(key <= 'z' && strchr(NOT_REMEMBERED, key)) && !was_typed(options, typed_count, key) &&
           take_and_note(key, word + 2, state) == 0;
}

/* After the recall, the working directory may be another. */
static void keep_typed_paths(struct fuzz_options *options)
{
    options->campaign.output = remembered_typed_path(options->campaign.output);
    options->campaign.seeds = remembered_typed_path(options->campaign.seeds);
    for (uint32_t i = 1; i < options->afl_options.count; i++) {
        char **word = &options->afl_options.items[i], *typed = *word;
        if (fnmatch("-[" AFL_PATHS "]", word[-1], 0) == 0) {
            *word = allocated(strdup(remembered_typed_path(typed)));
            free(typed);
        }
    }
    for (char **word = options->command.words[WORD_FUZZ_OPTION].items; word && *word; word++) {
        char *typed = *word;
        if (fnmatch("-[i" AFL_PATHS "]*", typed, 0) == 0) {
            *word = allocated(text_format("%.2s%s", typed, remembered_typed_path(typed + 2)));
            free(typed);
        }
    }
}

static void recall(struct fuzz_options *options, struct argp_state *state)
{
    struct target_options *target = &options->runner.target;
    uint32_t typed_count = options->command.words[WORD_FUZZ_OPTION].count;
    if (target->argv || target->library || !options->campaign.output)
        return;
    if (!stored_command_exists(options->campaign.output))
        argp_error(state, "no target: give a program after '--', or --library; %s remembers none",
                   options->campaign.output);
    const struct stored_command *stored = remembered_recall(options->campaign.output, target);
    keep_typed_paths(options);
    fprintf(stderr, "%s: with the options", program_invocation_short_name);
    for (char **word = stored ? stored->words[WORD_FUZZ_OPTION].items : NULL; word && *word; word++)
        if (recall_option(*word, typed_count, state))
            print_word(stderr, *word);
    for (uint32_t i = 0; i < typed_count; i++)
        print_word(stderr, options->command.words[WORD_FUZZ_OPTION].items[i]);
    fputc('\n', stderr);
}

static error_t parse_option(int key, char *text, struct argp_state *state)
{
    /* This comes when all is read, and before the target's options are checked. */
    if (key == ARGP_KEY_NO_ARGS)
        recall(state->input, state);
    return take_and_note(key, text, state);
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
                    "-i SEEDS -o OUT --library LIB [--function PLACE]\n"
                    "-o OUT",
        .doc =
            "Fuzz a program or a library with afl-fuzz. In the target's arguments, @@ stands for "
            "the input file; without it the input comes on standard input.\v"
            "Other options, such as -V SECONDS, -x DICTIONARY and -t MS, go to afl-fuzz. OUT "
            "remembers the command, so -o alone resumes, and other options override what it "
            "remembers.",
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
    stored_command_free(&options->command);
    target_options_free(&options->runner.target);
}
