#include "feedback/afl/campaign.h"

#include "base/clock.h"
#include "base/index.h"
#include "feedback/afl/instance.h"
#include "feedback/afl/tool.h"
#include "harness/scratch.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define LOG_TAIL_BYTES 1500

struct supervisor {
    const struct campaign *campaign;
    sigset_t earlier_mask;
    pid_t pids[CAMPAIGN_MAX_JOBS];
    char scratch[PATH_MAX]; /* holds a folder for each instance; empty if there is none */
    struct instance_status status[CAMPAIGN_MAX_JOBS];
    off_t notices_read[CAMPAIGN_MAX_JOBS]; /* of each instance's ptedge.log */
    struct index notices_shown;
    unsigned running;
    uint64_t stop_ns; /* when the instances were told to stop, or 0 */
    bool failed;
};

/* In the child. Its own group lets Ctrl-C reach it once, through us. */
static bool leave_terminal(const struct campaign *campaign, unsigned index)
{
    struct instance_text path = instance_path(campaign, index, ".log");
    int log = open(path.text, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666);

    if (log >= 0 && setpgid(0, 0) == 0 && dup2(log, STDOUT_FILENO) >= 0 &&
        dup2(log, STDERR_FILENO) >= 0)
        return true;
    campaign->warn("cannot write %s: %s", path.text, strerror(errno));
    return false;
}

static bool start_instance(struct supervisor *supervisor, unsigned index)
{
    const struct campaign *campaign = supervisor->campaign;
    pid_t parent = getpid();
    struct stat notices;

    if (stat(instance_path(campaign, index, "/" TOOL_LOG_FILE).text, &notices) == 0)
        supervisor->notices_read[index] = notices.st_size;
    pid_t pid = fork();
    if (pid == 0) {
        sigprocmask(SIG_SETMASK, &supervisor->earlier_mask, NULL);
        prctl(PR_SET_PDEATHSIG, SIGTERM);
        if (getppid() == parent && (campaign->jobs == 1 || leave_terminal(campaign, index)))
            instance_exec(campaign, index, supervisor->scratch);
        _exit(EXIT_FAILURE);
    }
    if (pid < 0) {
        campaign->warn("cannot start afl-fuzz: %s", strerror(errno));
        return false;
    }
    supervisor->pids[index] = pid;
    supervisor->status[index].running = true;
    supervisor->running++;
    return true;
}

static void show_log_tail(const struct campaign *campaign, unsigned index)
{
    struct instance_text path = instance_path(campaign, index, ".log");
    FILE *log = fopen(path.text, "re");
    char tail[LOG_TAIL_BYTES + 1];

    if (!log)
        return;
    bool is_partial = fseek(log, -LOG_TAIL_BYTES, SEEK_END) == 0;
    tail[fread(tail, 1, LOG_TAIL_BYTES, log)] = '\0';
    const char *line_end = is_partial ? strchr(tail, '\n') : NULL;
    campaign->warn("an afl-fuzz failed; %s ends:\n%s", path.text, line_end ? line_end + 1 : tail);
    fclose(log);
}

static void stop_all(struct supervisor *supervisor)
{
    /* One signal can come twice in a moment, as from timeout(1); that is not yet a second order. */
    bool insists = supervisor->stop_ns && monotonic_ns() - supervisor->stop_ns > NS_PER_SECOND;

    for (unsigned i = 0; i < supervisor->campaign->jobs; i++)
        if (supervisor->status[i].running)
            kill(supervisor->pids[i], insists ? SIGKILL : SIGTERM);
    if (!supervisor->stop_ns)
        supervisor->stop_ns = monotonic_ns();
}

static void reap(struct supervisor *supervisor)
{
    const struct campaign *campaign = supervisor->campaign;

    for (unsigned i = 0; i < campaign->jobs; i++) {
        int status;
        if (!supervisor->status[i].running || waitpid(supervisor->pids[i], &status, WNOHANG) <= 0)
            continue;
        supervisor->status[i].running = false;
        supervisor->running--;
        if (status == 0 || supervisor->stop_ns)
            continue;
        if (WIFSIGNALED(status))
            campaign->warn("afl-fuzz was ended by a signal: %s", strsignal(WTERMSIG(status)));
        else if (campaign->jobs > 1)
            show_log_tail(campaign, i);
        supervisor->failed = true;
        stop_all(supervisor);
    }
}

/* Shows what an instance's proxy has said since the last call, unless another said the same. */
static void show_notices(struct supervisor *supervisor, unsigned index)
{
    FILE *log = fopen(instance_path(supervisor->campaign, index, "/" TOOL_LOG_FILE).text, "re");
    char *line = NULL;
    size_t capacity = 0;

    if (!log)
        return;
    fseeko(log, supervisor->notices_read[index], SEEK_SET);
    for (ssize_t size; (size = getline(&line, &capacity, log)) > 0 && line[size - 1] == '\n';) {
        supervisor->notices_read[index] += size;
        if (index_add_hash(&supervisor->notices_shown, XXH3_64bits(line, (size_t)size)))
            supervisor->campaign->relay(line);
    }
    free(line);
    fclose(log);
}

static void show_progress(struct supervisor *supervisor, campaign_watcher *watch)
{
    const struct campaign *campaign = supervisor->campaign;

    if (campaign->jobs == 1) {
        /* The user was told at once, but afl-fuzz's screen has since been drawn over that. */
        if (!supervisor->running && isatty(STDOUT_FILENO) && !getenv("AFL_NO_UI"))
            show_notices(supervisor, 0);
        return;
    }
    for (unsigned i = 0; i < campaign->jobs; i++) {
        show_notices(supervisor, i);
        instance_read_status(campaign, i, &supervisor->status[i]);
    }
    watch(campaign, supervisor->status, !supervisor->running);
}

static sigset_t block_signals(sigset_t *earlier_mask)
{
    struct sigaction hangup;
    sigset_t signals;

    signal(SIGCHLD, SIG_DFL);
    sigemptyset(&signals);
    sigaddset(&signals, SIGCHLD);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGTERM);
    /* Under nohup, a hang-up stays ignored. */
    if (sigaction(SIGHUP, NULL, &hangup) == 0 && hangup.sa_handler != SIG_IGN)
        sigaddset(&signals, SIGHUP);
    sigprocmask(SIG_BLOCK, &signals, earlier_mask);
    return signals;
}

bool campaign_run(const struct campaign *campaign, campaign_watcher *watch)
{
    const struct timespec interval = {.tv_sec = 1};
    struct supervisor supervisor = {.campaign = campaign};

    if (mkdir(campaign->output, 0700) != 0 && errno != EEXIST) {
        campaign->warn("cannot make %s: %s", campaign->output, strerror(errno));
        return false;
    }
    /* afl-fuzz may write the input's file for each run, which on a disk takes a tenth of the time.
     */
    const char *parent = getenv("AFL_TMPDIR");
    int scratch = scratch_make(parent ? parent : "/dev/shm", supervisor.scratch);
    if (scratch < 0 && parent)
        campaign->warn("AFL_TMPDIR is not used: cannot make a folder in %s: %s", parent,
                       strerror(errno));

    sigset_t signals = block_signals(&supervisor.earlier_mask);
    for (unsigned i = 0; i < campaign->jobs && !supervisor.failed; i++)
        supervisor.failed = !start_instance(&supervisor, i);
    if (supervisor.failed)
        stop_all(&supervisor);

    for (; supervisor.running; reap(&supervisor)) {
        int received = sigtimedwait(&signals, NULL, &interval);
        if (received < 0)
            show_progress(&supervisor, watch);
        else if (received != SIGCHLD)
            stop_all(&supervisor);
    }
    if (!supervisor.failed)
        show_progress(&supervisor, watch);
    if (scratch >= 0) {
        scratch_remove(supervisor.scratch);
        close(scratch);
    }
    index_free(&supervisor.notices_shown);
    return !supervisor.failed;
}
