#include "cli/commands.h"
#include "cli/fuzz_options.h"
#include "cli/fuzz_status.h"
#include "cli/target_options.h"
#include "harness/program.h"

#include <err.h>
#include <limits.h>
#include <string.h>

/* Starts the target once, so that a mistake is reported before afl-fuzz makes any folder. */
static bool check_target(const struct target_options *options)
{
    struct target_error error;
    struct target *target = target_open(options, NULL, &error);

    if (!target) {
        warnx("%s", error.text);
        return false;
    }
    const struct target_info *info = target_info(target);
    warnx("fuzzing %s: %s source, %s mode", info->path, target_source_name(info->source),
          target_mode_name(info->mode));
    target_close(target);
    return true;
}

static bool find_mutator(struct campaign *campaign, char path[PATH_MAX])
{
    struct target_error error;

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

static bool run_campaign(const struct campaign *campaign)
{
    if (campaign_resumes(campaign, 0))
        warnx("resuming the campaign in %s", campaign->output);
    if (campaign->jobs > 1)
        return campaign_run(campaign, fuzz_status_show);
    campaign_exec(campaign);
    return false;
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
        done = run_campaign(&campaign);
    } else {
        warn("cannot make the command for afl-fuzz");
    }
    free(campaign.proxy_command);
    target_arguments_free(target);
    return done;
}

int command_fuzz(int argc, char **argv)
{
    struct fuzz_options options = {0};
    char mutator[PATH_MAX];

    fuzz_options_parse(argc, argv, &options);
    bool done = (options.no_mutator || find_mutator(&options.campaign, mutator)) &&
                check_target(&options.runner.target) &&
                run_with_proxy(options.campaign, &options.runner);
    fuzz_options_free(&options);
    return done ? EXIT_SUCCESS : EXIT_FAILURE;
}
