#include "cli/commands.h"
#include "cli/fuzz_options.h"
#include "cli/fuzz_start.h"
#include "cli/fuzz_status.h"
#include "cli/target_options.h"
#include "cli/warning.h"
#include "feedback/afl/instance.h"
#include "feedback/first_look.h"
#include "harness/program.h"

#include <ctype.h>
#include <err.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

#define BANNER_SIZE 32
#define SECONDS_TO_READ 5

/* afl-fuzz would name the proxy on its screen. afl-whatsup reads the name as shell code. */
static void make_banner(const char *path, char banner[BANNER_SIZE])
{
    snprintf(banner, BANNER_SIZE, "%s", basename(path));
    for (char *next = banner; *next; next++)
        if (!isalnum((unsigned char)*next) && !strchr(".+-", *next))
            *next = '_';
}

/* Starts the target once, so that a mistake is reported before afl-fuzz makes any folder.
 * Every instance then gets the source that was announced, and fails rather than takes another. */
static bool check_target(struct target_options *chosen, char banner[BANNER_SIZE])
{
    struct target_options options = *chosen;
    struct error error;

    options.pass_input = true;
    struct target *target = target_open(&options, NULL, &error);
    if (!target) {
        warnx("%s", error.text);
        return false;
    }
    const struct target_info *info = target_info(target);
    warnx("fuzzing %s: %s source, %s mode", info->path, target_source_name(info->source),
          target_mode_name(info->mode));
    chosen->fall_back |= !chosen->source && info->from_cpu;
    chosen->source = info->source;
    make_banner(info->path, banner);
    target_close(target);
    return true;
}

static bool find_mutator(struct campaign *campaign, char path[PATH_MAX])
{
    struct error error;

    if (!find_helper("mutator.so", path, &error)) {
        warnx("%s", error.text);
        return false;
    }
    if (strpbrk(path, ",:;"))
        warnx("no mutator: afl-fuzz cannot load %s, as its path holds ',', ':' or ';'", path);
    else
        campaign->mutator = path;
    return true;
}

/* Gives afl-fuzz `ptedge run`, with this command's target and options. */
static bool run_with_proxy(struct campaign campaign, const struct runner_options *runner)
{
    char self[PATH_MAX], subcommand[] = "run", map_size[40], cache_size[40];
    char *start[] = {self, subcommand, map_size, cache_size};
    char **target = target_options_arguments(&runner->target);
    size_t count = 0;
    bool done = false;

    snprintf(map_size, sizeof map_size, "--map-size=%zu", runner->map_size);
    snprintf(cache_size, sizeof cache_size, "--cache-size=%zu", runner->cache_size);
    while (target && target[count])
        count++;
    campaign.proxy_command = calloc(sizeof start / sizeof *start + count + 1, sizeof *start);
    if (target && campaign.proxy_command && realpath("/proc/self/exe", self)) {
        memcpy(mempcpy(campaign.proxy_command, start, sizeof start), target,
               count * sizeof *target);
        if (instance_resumes(&campaign, 0))
            warnx("resuming the campaign in %s", campaign.output);
        done = campaign_run(&campaign, fuzz_status_show);
    } else {
        warn("cannot make the command for afl-fuzz");
    }
    free(campaign.proxy_command);
    target_arguments_free(target);
    return done;
}

static void relay(const char *line)
{
    fprintf(stderr, "%s%s", isatty(STDERR_FILENO) ? "\033[K" : "", line);
}

/* False if the campaign cannot start. */
static bool look_first(const struct fuzz_options *options, struct finding *finding)
{
    struct runner_options runner = options->runner;

    runner.target.timeout_ms = options->timeout_ms;
    if (runner.target.start_input.size)
        *finding = first_look(&runner, &runner.target.start_input);
    if (finding->weight)
        warn_printable("%s", finding->text);
    if (finding->weight == FINDING_MISTAKE && fuzz_status_is_covered(&options->campaign))
        sleep(SECONDS_TO_READ);
    return finding->weight != FINDING_HOPELESS;
}

int command_fuzz(int argc, char **argv)
{
    char mutator[PATH_MAX], banner[BANNER_SIZE], start_file[PATH_MAX];
    struct finding finding = {.weight = FINDING_NONE};
    input_buffer seed = {0};
    struct input_backup fixed_file = {0};
    struct fuzz_options options = {.campaign = {.banner = banner, .warn = warnx, .relay = relay}};
    struct target_options *target = &options.runner.target;

    fuzz_options_parse(argc, argv, &options);
    target->start_input = fuzz_read_seed(&options.campaign, &seed);
    target->input_extension = options.extension;
    input_backup_save(&fixed_file, target->input_file); /* afl-fuzz kills what would put it back */
    bool done = (options.no_mutator || find_mutator(&options.campaign, mutator)) &&
                check_target(target, banner) && look_first(&options, &finding) &&
                fuzz_fill_folder(&options, &target->start_input, start_file) &&
                run_with_proxy(options.campaign, &options.runner);
    if (!input_backup_restore(&fixed_file, &(struct error){0}))
        warn("cannot put %s back as it was", target->input_file);
    if (done && finding.weight && fuzz_status_is_covered(&options.campaign))
        warn_printable("%s", finding.text);
    if (done)
        fuzz_status_conclude(&options.campaign);
    input_backup_free(&fixed_file);
    ARRAY_FREE(seed);
    fuzz_options_free(&options);
    return done ? EXIT_SUCCESS : EXIT_FAILURE;
}
