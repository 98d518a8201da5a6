#include "tests/bench/measure.h"

#include <err.h>
#include <fcntl.h>
#include <math.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#define WARM_UP_REPEATS 10
#define REPEATED_SECONDS 0.05
#define SAMPLE_BYTES 500e3

double clock_seconds(clockid_t clock)
{
    struct timespec now;

    clock_gettime(clock, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static double cpu_seconds(void)
{
    return clock_seconds(CLOCK_THREAD_CPUTIME_ID);
}

struct stopwatch {
    const struct decoder *decoder;
    void *handle;
    uint8_t *evictor;
    size_t evict_bytes;
    double seconds, bytes;
};

/* Decodes `count` traces from `first` on, going round the set. */
static void decode_traces(struct stopwatch *watch, const struct trace_set *set, size_t first,
                          size_t count)
{
    double start = cpu_seconds();

    for (size_t i = first; i < first + count; i++) {
        const struct trace *trace = &set->traces[i % set->trace_count];
        if (watch->evict_bytes) {
            double before = cpu_seconds();
            for (size_t k = 0; k < watch->evict_bytes; k += 64)
                watch->evictor[k]++;
            start += cpu_seconds() - before;
        }
        if (!watch->decoder->decode(watch->handle, trace))
            _exit(EXIT_FAILURE);
        watch->bytes += (double)trace->size;
    }
    watch->seconds += cpu_seconds() - start;
}

/* Decodes traces from `next` on until the stopwatch has seen a sample. Returns the one after. */
static size_t decode_sample(struct stopwatch *watch, const struct trace_set *set, size_t next)
{
    while (watch->bytes < SAMPLE_BYTES)
        decode_traces(watch, set, next++, 1);
    return next;
}

static double measure_once(const struct method *method, const struct trace_set *set, enum work work,
                           const struct decoder *decoder)
{
    struct stopwatch watch = {
        decoder, decoder->open(set), allocate(method->evict_bytes + 1), method->evict_bytes, 0, 0};
    size_t next = set->trace_count / 2;

    if (work == WORK_SAMPLE)
        next = decode_sample(&watch, set, 0);
    else if (work != WORK_FIRST)
        decode_traces(&watch, set, 0, work == WORK_UNSEEN ? next : WARM_UP_REPEATS);
    watch.seconds = watch.bytes = 0;
    if (work == WORK_FIRST)
        decode_traces(&watch, set, 0, 1);
    else if (work == WORK_UNSEEN)
        decode_traces(&watch, set, next, set->trace_count - next);
    else if (work == WORK_SAMPLE)
        decode_sample(&watch, set, next);
    else
        while (watch.seconds < REPEATED_SECONDS)
            decode_traces(&watch, set, 0, WARM_UP_REPEATS);

    free(watch.evictor);
    return watch.bytes / watch.seconds / 1e6;
}

/* libxdc prints what it cannot read, and aborts. */
static void silence(void)
{
    int quiet = open("/dev/null", O_WRONLY);

    dup2(quiet, STDOUT_FILENO);
    dup2(quiet, STDERR_FILENO);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0});
}

void measure(const struct method *method, const struct trace_set *set, enum work work,
             const struct decoder *const *decoders, size_t count, double *speeds)
{
    double *result =
        mmap(NULL, sizeof *result, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);

    if (result == MAP_FAILED)
        err(EXIT_FAILURE, "mmap");
    memset(speeds, 0, count * sizeof *speeds);
    fflush(stdout);
    for (size_t turn = 0; turn < method->rounds * count; turn++) {
        size_t i = turn % count;
        *result = 0;
        pid_t child = decoders[i] ? fork() : -1;
        if (child == 0) {
            silence();
            *result = measure_once(method, set, work, decoders[i]);
            _exit(EXIT_SUCCESS);
        }
        if (decoders[i] && (child < 0 || waitpid(child, NULL, 0) != child))
            err(EXIT_FAILURE, "cannot start a measurement");
        if (*result > speeds[i])
            speeds[i] = *result;
    }
    munmap(result, sizeof *result);
}

/* 0 if it fails. It is spawned, as a fork would make it pay for dropping our memory. */
static double command_speed(const struct trace_set *set, const char *const *command)
{
    size_t count = 0;
    posix_spawn_file_actions_t actions;
    struct rusage usage;
    pid_t child;
    int status;

    while (command[count])
        count++;
    char **argv = memcpy(allocate((count + set->trace_count + 1) * sizeof *argv), command,
                         count * sizeof *argv);
    memcpy(argv + count, set->paths, set->trace_count * sizeof *argv);
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
    if (posix_spawn(&child, argv[0], &actions, NULL, argv, environ) != 0 ||
        wait4(child, &status, 0, &usage) != child)
        errx(EXIT_FAILURE, "cannot run %s", command[0]);
    posix_spawn_file_actions_destroy(&actions);
    free(argv);
    timeradd(&usage.ru_utime, &usage.ru_stime, &usage.ru_utime);
    return status ? 0
                  : (double)set->bytes /
                        ((double)usage.ru_utime.tv_sec * 1e6 + (double)usage.ru_utime.tv_usec);
}

void measure_commands(const struct method *method, const struct trace_set *set,
                      const char *const *const commands[2], double speeds[2])
{
    speeds[0] = speeds[1] = 0;
    for (size_t turn = 0; turn < (size_t)2 * method->rounds; turn++)
        speeds[turn % 2] = fmax(speeds[turn % 2], command_speed(set, commands[turn % 2]));
}
