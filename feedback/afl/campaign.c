#include "feedback/afl/campaign.h"

#include "feedback/afl/statistics.h"

#include <dirent.h>
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define LOG_TAIL_BYTES 1500

void campaign_instance_name(const struct campaign *campaign, unsigned index, char *name,
                            size_t size)
{
    if (index)
        snprintf(name, size, "%s%u", campaign->name, index + 1);
    else
        snprintf(name, size, "%s", campaign->name);
}

struct path {
    char text[PATH_MAX];
};

static struct path instance_path(const struct campaign *campaign, unsigned index,
                                 const char *suffix)
{
    char name[NAME_MAX];
    struct path path;

    campaign_instance_name(campaign, index, name, sizeof name);
    snprintf(path.text, sizeof path.text, "%s/%s%s", campaign->output, name, suffix);
    return path;
}

static uint64_t count_inputs(struct path folder)
{
    DIR *entries = opendir(folder.text);
    uint64_t count = 0;

    if (!entries)
        return 0;
    for (const struct dirent *entry; (entry = readdir(entries));)
        count += strncmp(entry->d_name, "id", 2) == 0;
    closedir(entries);
    return count;
}

bool campaign_resumes(const struct campaign *campaign, unsigned index)
{
    /* afl-fuzz keeps the queue in the second place while it resumes. */
    return count_inputs(instance_path(campaign, index, "/queue")) ||
           count_inputs(instance_path(campaign, index, "/_resume"));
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

static void set_environment(const struct campaign *campaign)
{
    /* Each of these would otherwise stop afl-fuzz until a system setting is changed. */
    setenv("AFL_SKIP_CPUFREQ", "1", 0);
    setenv("AFL_I_DONT_CARE_ABOUT_MISSING_CRASHES", "1", 0);
    setenv("AFL_TRY_AFFINITY", "1", 0);

    setenv("AFL_SYNC_TIME", "5", 0);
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

static void exec_instance(const struct campaign *campaign, unsigned index)
{
    size_t option_count = count_words(campaign->afl_options);
    size_t command_count = count_words(campaign->proxy_command);
    char name[NAME_MAX], rng_seed[24];
    const char *start[] = {
        "afl-fuzz",
        "-i",
        campaign_resumes(campaign, index) ? "-" : campaign->seeds,
        "-o",
        campaign->output,
        campaign->has_main && !index ? "-M" : "-S",
        name,
    };
    const char **argv =
        calloc(sizeof start / sizeof *start + option_count + command_count + 4, sizeof *argv);

    if (!argv) {
        warn("cannot start afl-fuzz");
        return;
    }
    campaign_instance_name(campaign, index, name, sizeof name);
    const char **next = mempcpy(argv, start, sizeof start);
    if (campaign->rng_seed) {
        snprintf(rng_seed, sizeof rng_seed, "%" PRIu64, *campaign->rng_seed + index);
        *next++ = "-s";
        *next++ = rng_seed;
    }
    next = mempcpy(next, campaign->afl_options, option_count * sizeof *argv);
    *next++ = "--";
    memcpy(next, campaign->proxy_command, command_count * sizeof *argv);

    /* From 4.30 on afl-fuzz trusts this file if our own executable is unchanged, although the
     * target or its options may not be. */
    unlink(instance_path(campaign, index, "/fastresume.bin").text);
    set_environment(campaign);
    execvp(argv[0], (char **)argv);
    warn("cannot start afl-fuzz, which is in Debian's package afl++");
    free(argv);
}

void campaign_exec(const struct campaign *campaign)
{
    exec_instance(campaign, 0);
}

static pid_t start_instance(const struct campaign *campaign, unsigned index, const sigset_t *mask)
{
    struct path path = instance_path(campaign, index, ".log");
    int log = open(path.text, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
    pid_t parent = getpid();

    if (log < 0) {
        warn("cannot write %s", path.text);
        return -1;
    }
    pid_t pid = fork();
    if (pid == 0) {
        sigprocmask(SIG_SETMASK, mask, NULL);
        prctl(PR_SET_PDEATHSIG, SIGTERM);
        /* A group of its own, so that Ctrl-C reaches it once, through us. */
        if (getppid() == parent && setpgid(0, 0) == 0 && dup2(log, STDOUT_FILENO) >= 0 &&
            dup2(log, STDERR_FILENO) >= 0)
            exec_instance(campaign, index);
        _exit(EXIT_FAILURE);
    }
    if (pid < 0)
        warn("cannot start afl-fuzz");
    close(log);
    return pid;
}

static void report_failure(const struct campaign *campaign, unsigned index)
{
    struct path path = instance_path(campaign, index, ".log");
    FILE *log = fopen(path.text, "re");
    char tail[LOG_TAIL_BYTES + 1];

    warnx("an afl-fuzz failed; %s ends:", path.text);
    if (!log)
        return;
    bool cut = fseek(log, -LOG_TAIL_BYTES, SEEK_END) == 0;
    tail[fread(tail, 1, LOG_TAIL_BYTES, log)] = '\0';
    const char *line_end = cut ? strchr(tail, '\n') : NULL;
    fputs(line_end ? line_end + 1 : tail, stderr);
    fclose(log);
}

struct supervisor {
    const struct campaign *campaign;
    pid_t pids[CAMPAIGN_MAX_JOBS];
    struct instance_status status[CAMPAIGN_MAX_JOBS];
    unsigned running;
    bool stopping, failed;
};

static void stop_all(struct supervisor *supervisor)
{
    for (unsigned i = 0; i < supervisor->campaign->jobs; i++)
        if (supervisor->status[i].running)
            kill(supervisor->pids[i], supervisor->stopping ? SIGKILL : SIGTERM);
    supervisor->stopping = true;
}

static void reap(struct supervisor *supervisor)
{
    for (unsigned i = 0; i < supervisor->campaign->jobs; i++) {
        int status;
        if (!supervisor->status[i].running || waitpid(supervisor->pids[i], &status, WNOHANG) <= 0)
            continue;
        supervisor->status[i].running = false;
        supervisor->running--;
        if (status != 0 && !supervisor->stopping) {
            supervisor->failed = true;
            report_failure(supervisor->campaign, i);
            stop_all(supervisor);
        }
    }
}

/* afl-fuzz writes its own statistics only once a minute. */
static void read_status(const struct campaign *campaign, unsigned index,
                        struct instance_status *status)
{
    struct path folder = instance_path(campaign, index, "");

    status->runs = statistics_read(folder.text, "inputs");
    status->milliseconds = statistics_read(folder.text, "run_time_ms");
    status->edges = statistics_read(folder.text, "edges");
    status->corpus = count_inputs(instance_path(campaign, index, "/queue"));
    status->crashes = count_inputs(instance_path(campaign, index, "/crashes"));
    status->hangs = count_inputs(instance_path(campaign, index, "/hangs"));
}

static void show_status(struct supervisor *supervisor, campaign_watcher *watch)
{
    for (unsigned i = 0; i < supervisor->campaign->jobs; i++)
        read_status(supervisor->campaign, i, &supervisor->status[i]);
    watch(supervisor->campaign, supervisor->status, !supervisor->running);
}

static void start_all(struct supervisor *supervisor, const sigset_t *mask)
{
    for (unsigned i = 0; i < supervisor->campaign->jobs; i++) {
        supervisor->pids[i] = start_instance(supervisor->campaign, i, mask);
        if (supervisor->pids[i] < 0) {
            supervisor->failed = true;
            stop_all(supervisor);
            return;
        }
        supervisor->status[i].running = true;
        supervisor->running++;
    }
}

bool campaign_run(const struct campaign *campaign, campaign_watcher *watch)
{
    static const int handled[] = {SIGCHLD, SIGINT, SIGTERM, SIGHUP};
    const struct timespec interval = {.tv_sec = 1};
    struct supervisor supervisor = {.campaign = campaign};
    sigset_t signals, earlier_mask;
    struct sigaction action;

    if (mkdir(campaign->output, 0700) != 0 && errno != EEXIST) {
        warn("cannot make %s", campaign->output);
        return false;
    }
    signal(SIGCHLD, SIG_DFL);
    sigemptyset(&signals);
    /* Under nohup, a hang-up stays ignored. */
    for (size_t i = 0; i < sizeof handled / sizeof *handled; i++)
        if (handled[i] != SIGHUP ||
            (sigaction(SIGHUP, NULL, &action) == 0 && action.sa_handler != SIG_IGN))
            sigaddset(&signals, handled[i]);
    sigprocmask(SIG_BLOCK, &signals, &earlier_mask);

    for (start_all(&supervisor, &earlier_mask); supervisor.running; reap(&supervisor)) {
        int received = sigtimedwait(&signals, NULL, &interval);
        if (received < 0)
            show_status(&supervisor, watch);
        else if (received != SIGCHLD)
            stop_all(&supervisor);
    }
    if (!supervisor.failed)
        show_status(&supervisor, watch);
    return !supervisor.failed;
}
