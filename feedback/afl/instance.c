#include "feedback/afl/instance.h"

#include "feedback/afl/statistics.h"

#include <dirent.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* Of afl-fuzz's command line, besides the user's options and the proxy's command. */
#define MAX_OWN_WORDS 16

struct instance_text instance_name(const struct campaign *campaign, unsigned index)
{
    struct instance_text name;

    if (index)
        snprintf(name.text, sizeof name.text, "%s%u", campaign->name, index + 1);
    else
        snprintf(name.text, sizeof name.text, "%s", campaign->name);
    return name;
}

struct instance_text instance_path(const struct campaign *campaign, unsigned index,
                                   const char *suffix)
{
    struct instance_text path;

    if (snprintf(path.text, sizeof path.text, "%s/%s%s", campaign->output,
                 instance_name(campaign, index).text, suffix) >= (int)sizeof path.text)
        path.text[0] = '\0';
    return path;
}

static uint64_t count_inputs(const struct campaign *campaign, unsigned index, const char *folder)
{
    DIR *entries = opendir(instance_path(campaign, index, folder).text);
    uint64_t count = 0;

    if (!entries)
        return 0;
    for (const struct dirent *entry; (entry = readdir(entries));)
        count += strncmp(entry->d_name, "id", 2) == 0;
    closedir(entries);
    return count;
}

uint64_t instance_count_all(const struct campaign *campaign, unsigned index, const char *kind)
{
    DIR *entries = opendir(instance_path(campaign, index, "").text);
    uint64_t count = 0;

    if (!entries)
        return 0;
    for (const struct dirent *entry; (entry = readdir(entries));) {
        char folder[NAME_MAX + 2];
        snprintf(folder, sizeof folder, "/%s", entry->d_name);
        if (strncmp(entry->d_name, kind, strlen(kind)) == 0)
            count += count_inputs(campaign, index, folder);
    }
    closedir(entries);
    return count;
}

bool instance_resumes(const struct campaign *campaign, unsigned index)
{
    /* afl-fuzz keeps the queue in the second place while it resumes. */
    return count_inputs(campaign, index, "/queue") || count_inputs(campaign, index, "/_resume");
}

/* afl-fuzz writes its own statistics only once a minute. */
void instance_read_status(const struct campaign *campaign, unsigned index,
                          struct instance_status *status)
{
    struct instance_text folder = instance_path(campaign, index, "");

    status->runs = statistics_read(folder.text, "inputs");
    status->milliseconds = statistics_read(folder.text, "run_time_ms");
    status->edges = statistics_read(folder.text, "edges");
    status->corpus = count_inputs(campaign, index, "/queue");
    status->crashes = count_inputs(campaign, index, "/crashes");
    status->hangs = count_inputs(campaign, index, "/hangs");
}

static void add_mutator(const char *mutator)
{
    const char *others = getenv("AFL_CUSTOM_MUTATOR_LIBRARY");
    char *list;

    if (asprintf(&list, "%s%s%s", mutator, others ? ";" : "", others ? others : "") >= 0) {
        setenv("AFL_CUSTOM_MUTATOR_LIBRARY", list, 1);
        free(list);
    }
}

static void set_environment(const struct campaign *campaign, unsigned index, const char *scratch)
{
    char folder[PATH_MAX];

    /* Each of these would otherwise stop afl-fuzz until a system setting is changed. */
    setenv("AFL_SKIP_CPUFREQ", "1", 0);
    setenv("AFL_I_DONT_CARE_ABOUT_MISSING_CRASHES", "1", 0);
    if (!getenv("AFL_NO_AFFINITY"))
        setenv("AFL_TRY_AFFINITY", "1", 0);

    setenv("AFL_SYNC_TIME", "5", 0);
    snprintf(folder, sizeof folder, "%s/%04u", scratch, index);
    if (scratch[0] && mkdir(folder, 0700) == 0)
        setenv("AFL_TMPDIR", folder, 1);
    else
        unsetenv("AFL_TMPDIR");
    if (campaign->no_dictionary)
        setenv("AFL_NO_AUTODICT", "1", 1);
    if (campaign->mutator)
        add_mutator(campaign->mutator);
}

static size_t count_words(char **words)
{
    size_t count = 0;

    while (words[count])
        count++;
    return count;
}

static const char **add_option(const char **next, const char *option, const char *value)
{
    *next++ = option;
    *next++ = value;
    return next;
}

void instance_exec(const struct campaign *campaign, unsigned index, const char *scratch)
{
    size_t option_count = count_words(campaign->afl_options);
    size_t command_count = count_words(campaign->proxy_command);
    const char **argv = calloc(MAX_OWN_WORDS + option_count + command_count, sizeof *argv);
    struct instance_text name = instance_name(campaign, index);
    char rng_seed[24];

    if (!argv) {
        campaign->warn("out of memory");
        return;
    }
    const char **next = argv;
    *next++ = "afl-fuzz";
    next = add_option(next, "-i", instance_resumes(campaign, index) ? "-" : campaign->seeds);
    next = add_option(next, "-o", campaign->output);
    /* Given "-S default", which is what it assumes, afl-fuzz warns of a missing main instance. */
    if (campaign->has_main && !index)
        next = add_option(next, "-M", name.text);
    else if (strcmp(name.text, CAMPAIGN_DEFAULT_NAME) != 0)
        next = add_option(next, "-S", name.text);
    if (campaign->rng_seed) {
        snprintf(rng_seed, sizeof rng_seed, "%" PRIu64, *campaign->rng_seed + index);
        next = add_option(next, "-s", rng_seed);
    }
    next = add_option(next, "-T", campaign->banner);
    next = mempcpy(next, campaign->afl_options, option_count * sizeof *argv);
    *next++ = "--";
    memcpy(next, campaign->proxy_command, command_count * sizeof *argv);

    /* From 4.30 on afl-fuzz trusts this file if our own executable is unchanged, although the
     * target or its options may not be. */
    unlink(instance_path(campaign, index, "/fastresume.bin").text);
    set_environment(campaign, index, scratch);
    execvp(argv[0], (char **)argv);
    campaign->warn("cannot start afl-fuzz, which is in Debian's package afl++: %s",
                   strerror(errno));
    free(argv);
}
