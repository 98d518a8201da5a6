/* The kernel's rules for an inherited event on one CPU. */
#include "harness/hardware/ring.h"
#include "tests/harness/hardware/model/model.h"

#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define MOST_TASKS 256
#define SIDEBAND_SIZE (64 * MODEL_PAGE)
#define STEPS_BEFORE_LOSS 150

struct task {
    pid_t pid, tid; /* 0 for a free place */
    bool on, started, did_execve, overlooked;
    bool enables_on_exec, splits_on_exec;
    bool anchored;    /* it has an event that is not inherited */
    unsigned lineage; /* tasks with the same one swap their events, and PT stays on */
    struct address_ranges filters;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct driver {
    struct perf_event_attr attributes;
    pid_t keeper;
    struct perf_event_mmap_page *sideband;
    struct task tasks[MOST_TASKS], *current;
    unsigned lineages;
    long stops, steps;
    bool start_up;
    int timer;
    uint64_t tick_bytes, last_tick; /* no ticks if the first is 0 */
} driver;
static pid_t last_anchored;

static struct task *find(pid_t tid)
{
    for (struct task *task = driver.tasks; task < driver.tasks + MOST_TASKS; task++)
        if (task->tid == tid)
            return task;
    return NULL;
}

static bool setting_is(const char *name, const char *value)
{
    const char *text = getenv(name);
    return text && strcmp(text, value) == 0;
}

static bool loss_is(const char *kind)
{
    if (!setting_is("MODEL_LOSS", kind))
        return false;
    if (setting_is("MODEL_LOSS_AT", "start-up"))
        return driver.start_up;
    return setting_is("MODEL_LOSS_AT", "always") ||
           driver.stops == model_setting("MODEL_LOSS_AT", 0);
}

static void stop_pt(uint64_t flags)
{
    if (!driver.current)
        return;
    tracing_interrupt();
    if (buffer_overflowed()) {
        driver.current->on = false;
        model_log("ring overflowed");
    }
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
                           .overlooked = parent->overlooked,
                           .enables_on_exec = driver.attributes.enable_on_exec,
                           .splits_on_exec = parent->splits_on_exec,
                           .filters = driver.tasks[0].filters, /* never the parent's */
                           .lineage = parent->anchored ? ++driver.lineages : parent->lineage};
}

static void execute(struct task *task)
{
    if (task->splits_on_exec || (task->enables_on_exec && !task->on)) {
        stop_pt(0);
        task->lineage = ++driver.lineages;
    }
    driver.start_up |= !task->did_execve;
    filtering_execute(&task->filters);
    if (loss_is("late"))
        buffer_withhold(!task->did_execve);
    task->on |= task->enables_on_exec;
    task->enables_on_exec = task->splits_on_exec = false;
    task->did_execve = true;
}

/* Keeps the record's size a multiple of 8. What follows the path is of no use to the reader. */
static void misname(struct record *record)
{
    const char *folder = getenv("MODEL_PATH"), *prefix = getenv("MODEL_PREFIX");
    char *path = record->mmap2.path, real[PATH_MAX + 8];
    if (path[0] != '/' || path[1] == '/' || (!folder && !prefix))
        return;
    memcpy(real, path, sizeof real);
    int size = snprintf(path, PATH_MAX, "%s%s", folder ? folder : prefix,
                        folder ? strrchr(real, '/') : real);
    record->header.size =
        (uint16_t)((offsetof(struct record, mmap2.path) + (size_t)size + 8) & ~7u);
}

static void follow_record(struct record *record)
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
    } else if (record->header.type == PERF_RECORD_MMAP2) {
        misname(record);
        if (driver.start_up && loss_is("records"))
            buffer_flood_records();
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
        driver.start_up = false;
        driver.stops++;
        driver.steps = 0;
    }
    for (size_t i = 0; i < MOST_TASKS; i++) {
        driver.tasks[i].on = on;
        driver.tasks[i].overlooked &= on;
    }
    leave();
}

void driver_preempt(void)
{
    enter();
    stop_pt(0);
    leave();
}

void driver_switch_timer(int fd, uint64_t period_ns)
{
    enter();
    driver.timer = fd;
    driver.last_tick = buffer_written();
    driver.tick_bytes = period_ns / 1000 * MODEL_BYTES_PER_US;
    buffer_let_reader_sleep(period_ns != 0);
    leave();
}

int driver_set_filters(const char *text)
{
    enter();
    int failure = filtering_parse(text);
    if (!failure) {
        model_log(text[0] ? "filters set" : "filters cleared");
        stop_pt(0);
        for (struct task *task = driver.tasks; task < driver.tasks + MOST_TASKS; task++)
            if (task->tid)
                task->filters = filtering_resolve(task->tid);
    }
    leave();
    return failure;
}

/* False if the ring is full, which has turned the task's event off. */
static bool schedule(struct task *task)
{
    if (driver.current && (driver.current->lineage != task->lineage || buffer_wants_interrupt() ||
                           buffer_overflowed()))
        stop_pt(0);
    if (!task->on)
        return false;
    if (driver.current && driver.current != task) {
        tracing_interrupt();
        model_log("events swapped");
    }
    if (!driver.current) {
        buffer_start();
        tracing_set_filters(&task->filters);
    }
    if (!driver.current && !task->started)
        tracing_restart_psb();
    task->started = true;
    driver.current = task;
    return true;
}

/* The signal, and whom it goes to, are what the source has told the real kernel. */
static void tick_if_due(void)
{
    if (!driver.tick_bytes || buffer_written() - driver.last_tick < driver.tick_bytes)
        return;
    driver.last_tick = buffer_written();
    buffer_put_record(&(struct perf_event_header){.type = PERF_RECORD_SAMPLE, .size = 8});
    pid_t owner = fcntl(driver.timer, F_GETOWN);
    if (owner < -1 && fcntl(driver.timer, F_GETFL) & O_ASYNC &&
        kill(owner, fcntl(driver.timer, F_GETSIG)) == 0) {
        model_log("target held");
        stop_pt(0);
    }
}

static void suffer_loss(struct task *task)
{
    if (loss_is("truncated")) {
        model_log(driver.start_up ? "trace lost in start-up" : "trace lost");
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
    } else if (loss_is("records") && !driver.start_up) {
        buffer_flood_records();
    }
}

void driver_step(const struct tracee *thread, uint64_t next_ip)
{
    enter();
    struct task *task = find(thread->tid);
    /* Only the target's own work is made longer, not the keeper's or the fork server's. */
    buffer_set_padding(task && task->pid != driver.keeper && (driver.start_up || !task->anchored));
    /* An execve is reported late, when the task has become another. */
    if (task && task->on && next_ip && schedule(task)) {
        tracing_execute(thread, next_ip);
        tick_if_due();
        if (driver.steps++ == STEPS_BEFORE_LOSS && schedule(task))
            suffer_loss(task);
    } else if (task == driver.current) {
        tracing_interrupt();
    }
    leave();
}

void driver_overlook(const struct tracee *thread)
{
    enter();
    const struct task *task = find(thread->tid);
    for (size_t i = 0; task && i < MOST_TASKS; i++)
        driver.tasks[i].overlooked |= driver.tasks[i].pid == task->pid;
    leave();
}

bool driver_traces(const struct tracee *thread)
{
    enter();
    const struct task *task = find(thread->tid);
    bool on = task && task->on && !task->overlooked;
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
