/* The kernel's rules for an inherited event on one CPU. */
#include "harness/hardware/ring.h"
#include "ptedge/config.h"
#include "tests/harness/hardware/model/model.h"

#include <err.h>
#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define MOST_TASKS 256
#define SIDEBAND_SIZE (64 * MODEL_PAGE)
#define STEPS_BEFORE_LOSS 150
#define MOST_UNREAD 32768

struct task {
    pid_t pid, tid; /* 0 for a free place */
    bool on, started, did_execve;
    bool enables_on_exec, splits_on_exec;
    bool anchored;    /* it has an event that is not inherited */
    unsigned lineage; /* tasks with the same one swap their events, and PT stays on */
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct driver {
    struct perf_event_attr attributes;
    pid_t keeper;
    struct perf_event_mmap_page *sideband;
    struct task tasks[MOST_TASKS], *current;
    unsigned lineages;
    long stops, steps;
} driver;
static pid_t last_anchored;

static struct task *find(pid_t tid)
{
    for (struct task *task = driver.tasks; task < driver.tasks + MOST_TASKS; task++)
        if (task->tid == tid)
            return task;
    return NULL;
}

static bool loss_is(const char *kind)
{
    const char *wanted = getenv("MODEL_LOSS");
    return wanted && strcmp(wanted, kind) == 0 && driver.stops == model_setting("MODEL_LOSS_AT", 0);
}

static void stop_pt(uint64_t flags)
{
    if (!driver.current)
        return;
    tracing_interrupt();
    buffer_publish(driver.current->pid, driver.current->tid, flags);
    driver.current = NULL;
}

static void inherit(pid_t pid, pid_t tid, const struct task *parent)
{
    struct task *child = find(0);
    if (!child)
        errx(EXIT_FAILURE, "too many tasks for the model");
    *child = (struct task){.pid = pid,
                           .tid = tid,
                           .on = parent->on,
                           .did_execve = parent->did_execve,
                           .enables_on_exec = driver.attributes.enable_on_exec,
                           .splits_on_exec = parent->splits_on_exec,
                           .lineage = parent->anchored ? ++driver.lineages : parent->lineage};
}

static void execute(struct task *task)
{
    if (task->splits_on_exec || (task->enables_on_exec && !task->on)) {
        stop_pt(0);
        task->lineage = ++driver.lineages;
    }
    if (loss_is("late"))
        buffer_withhold(!task->did_execve);
    task->on |= task->enables_on_exec;
    task->enables_on_exec = task->splits_on_exec = false;
    task->did_execve = true;
}

static void follow_record(const struct record *record)
{
    pid_t ids[4];
    memcpy(ids, &record->task, sizeof ids);
    struct task *task;
    if (record->header.type == PERF_RECORD_FORK && (task = find(ids[3]))) {
        if (driver.attributes.inherit)
            inherit(ids[0], ids[2], task);
    } else if (record->header.type == PERF_RECORD_EXIT && (task = find(ids[2]))) {
        if (task->on && driver.current && driver.current->lineage == task->lineage)
            driver.current = task;
        stop_pt(0);
        task->tid = 0;
    } else if (record->header.type == PERF_RECORD_COMM &&
               record->header.misc & PERF_RECORD_MISC_COMM_EXEC && (task = find(ids[1]))) {
        execute(task);
    }
    buffer_put_record(record);
}

/* Takes the lock, and catches up with the real kernel. */
static void enter(void)
{
    pthread_mutex_lock(&lock);
    struct perf_event_mmap_page *real = driver.sideband;
    while (real && real->data_tail != __atomic_load_n(&real->data_head, __ATOMIC_ACQUIRE)) {
        const uint8_t *bytes = (const uint8_t *)real + MODEL_PAGE;
        struct record record;
        memcpy(&record, bytes + real->data_tail % SIDEBAND_SIZE, sizeof record.header);
        for (size_t i = 0, size = record.header.size; i < size; i++)
            ((uint8_t *)&record)[i] = bytes[(real->data_tail + i) % SIDEBAND_SIZE];
        __atomic_store_n(&real->data_tail, real->data_tail + record.header.size, __ATOMIC_RELEASE);
        follow_record(&record);
    }
}

static void leave(void)
{
    pthread_mutex_unlock(&lock);
}

static void let_reader_run(void)
{
    leave();
    usleep(1000);
    enter();
}

void driver_open(const struct perf_event_attr *attributes, pid_t pid, int wakeups)
{
    enter();
    driver = (struct driver){.attributes = *attributes, .keeper = pid};
    driver.tasks[0] = (struct task){
        .pid = pid, .tid = pid, .on = !attributes->disabled, .anchored = last_anchored == pid};
    buffer_open(wakeups, attributes->aux_watermark);
    tracing_reset(attributes->config);
    leave();
}

void driver_close(void)
{
    pthread_mutex_lock(&lock);
    if (driver.sideband)
        munmap(driver.sideband, MODEL_PAGE + SIDEBAND_SIZE);
    driver = (struct driver){0};
    buffer_close();
    leave();
}

void driver_note_dummy(const struct perf_event_attr *attributes, pid_t pid)
{
    enter();
    struct task *task = pid ? find(pid) : NULL;
    if (!attributes->inherit)
        last_anchored = pid;
    if (task) {
        task->anchored |= !attributes->inherit;
        task->splits_on_exec |= attributes->disabled && attributes->enable_on_exec;
    }
    leave();
}

void driver_take_sideband(int fd)
{
    if (!driver.keeper) /* the source only tries whether it may */
        return;
    driver.sideband =
        mmap(NULL, MODEL_PAGE + SIDEBAND_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (driver.sideband == MAP_FAILED)
        err(EXIT_FAILURE, "the model's sideband");
    model_log("event opened");
    stepper_follow(driver.keeper);
}

void driver_switch(bool on)
{
    enter();
    if (!on) {
        stop_pt(0);
        driver.stops++;
        driver.steps = 0;
    }
    for (size_t i = 0; i < MOST_TASKS; i++)
        driver.tasks[i].on = on;
    leave();
}

void driver_preempt(void)
{
    enter();
    stop_pt(0);
    leave();
}

int driver_set_filters(const char *text)
{
    struct address_range ranges[PTEDGE_FILTERS];
    size_t count = 0;
    for (char *end; *(text += strspn(text, " ,\n")); text = end) {
        if (strncmp(text, "filter ", 7) != 0)
            return EINVAL;
        struct address_range range = {.start = strtoull(text + 7, &end, 0)};
        if (*end != '/' || !(range.size = strtoull(end + 1, &end, 0)))
            return EINVAL;
        if (count == (size_t)model_setting("MODEL_FILTERS", 0))
            return EOPNOTSUPP;
        ranges[count++] = range;
    }
    model_log(count ? "filters set" : "filters cleared");
    enter();
    stop_pt(0);
    tracing_set_filters(ranges, count);
    leave();
    return 0;
}

static void schedule(struct task *task)
{
    if (driver.current && (driver.current->lineage != task->lineage || buffer_wants_interrupt()))
        stop_pt(0);
    if (driver.current && driver.current != task) {
        tracing_interrupt();
        model_log("events swapped");
    }
    if (!driver.current && !task->started)
        tracing_restart_psb();
    task->started = true;
    driver.current = task;
}

static void suffer_loss(struct task *task)
{
    if (loss_is("truncated")) {
        tracing_cut_packet();
        stop_pt(PERF_AUX_FLAG_TRUNCATED);
        task->on = false;
    } else if (loss_is("full")) { /* the next start finds no room, and no record says so */
        tracing_interrupt();
        buffer_fill();
        stop_pt(0);
        task->on = false;
    } else if (loss_is("partial")) {
        stop_pt(PERF_AUX_FLAG_PARTIAL);
    } else if (loss_is("bits")) { /* a CPU that is wrong, and says nothing */
        tracing_flip_bits();
    } else if (loss_is("records")) {
        buffer_flood_records();
    }
}

void driver_step(const struct tracee *thread, uint64_t next_ip)
{
    enter();
    struct task *task = find(thread->tid);
    /* While the keeper works, the reader waits for its answer and reads nothing. */
    bool is_read = task && task->on && task->pid != driver.keeper;
    size_t most_unread = driver.steps == STEPS_BEFORE_LOSS ? 0 : MOST_UNREAD;
    for (int waited = 0; is_read && buffer_unread() > most_unread && waited < PATIENCE_MS; waited++)
        let_reader_run();
    buffer_set_padding(is_read);
    /* An execve is reported late, when the task has become another. */
    if (task && task->on && next_ip) {
        schedule(task);
        tracing_execute(thread, next_ip);
        if (driver.steps++ == STEPS_BEFORE_LOSS)
            suffer_loss(task);
    } else if (task == driver.current) {
        tracing_interrupt();
    }
    leave();
}

bool driver_traces(const struct tracee *thread)
{
    enter();
    const struct task *task = find(thread->tid);
    bool on = task && task->on;
    leave();
    return on;
}

void driver_divert(const struct tracee *thread)
{
    enter();
    if (driver.current && driver.current->tid == thread->tid)
        tracing_interrupt();
    leave();
}

bool driver_awaits_split(pid_t root)
{
    enter();
    const struct task *task = find(root);
    bool awaits = task && !task->splits_on_exec && !loss_is("late");
    leave();
    return awaits;
}
