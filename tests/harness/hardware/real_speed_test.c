/* A run keeps all its trace in bounded memory, though the target writes 1.5 GB/s to a ring of 1 MiB
 * on the CPU of a much slower reader. The scheduler, the timer and the signals are the real ones.
 */
#include "base/clock.h"
#include "harness/hardware/cpu.h"
#include "harness/hardware/ring.h"
#include "harness/source.h"
#include "tests/harness/hardware/counter.h"
#include "tests/harness/hardware/model/model.h"
#include "tests/harness/hardware/writer.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#define MIB ((uint64_t)1 << 20)
#define DECODER_NS_PER_BYTE 3
#define COLD_DECODER_NS (20 * NS_PER_MS)

MODEL_WRAP(void, ring_take_record, struct ring *, struct record *);
MODEL_WRAP(void, ring_take_trace, struct ring *, void *, size_t);

static struct writer_memory *memory;
static char memory_path[64];
static uint64_t received, wrong_words;

void __wrap_ring_take_record(struct ring *ring, struct record *record)
{
    __real_ring_take_record(ring, record);
    const char *name = (const char *)(&record->task + 1);
    if (record->header.type != PERF_RECORD_COMM || name[0] != '#')
        return;
    uint64_t head = strtoull(name + 2, NULL, 16), old_head = ring->control->aux_head;
    pid_t pid = record->task.pid;
    record->aux.flags = name[1] == '!' ? PERF_AUX_FLAG_TRUNCATED : 0;
    record->header.type = PERF_RECORD_AUX;
    record->aux.offset = old_head;
    record->aux.size = head - old_head;
    record->aux.pid = pid;
    ring->control->aux_head = head;
}

void __wrap_ring_take_trace(struct ring *ring, void *to, size_t size)
{
    __real_ring_take_trace(ring, to, size);
    memory->tail = ring->control->aux_tail;
}

static bool decode_slowly(void *context, const struct target_stream *stream, const void *bytes,
                          size_t size)
{
    (void)context, (void)stream;
    uint64_t done = monotonic_ns() + size * DECODER_NS_PER_BYTE + (received ? 0 : COLD_DECODER_NS);
    for (const uint64_t *word = bytes; word < (const uint64_t *)bytes + size / 8; received += 8)
        wrong_words += *word++ != received;
    while (monotonic_ns() < done)
        continue;
    return true;
}

static struct target *start(enum target_mode mode, unsigned timeout_ms)
{
    static char *argv[] = {WRITER, memory_path, NULL};
    struct target_options options = {.argv = argv,
                                     .source = &hardware_source,
                                     .mode = mode,
                                     .timeout_ms = timeout_ms,
                                     .pass_input = true};
    struct error error;
    memory->head = received = wrong_words = 0;
    memory->tail = 0;
    struct target *target =
        target_open(&options, &(struct target_sink){.trace = decode_slowly}, &error);
    if (!target)
        fail_msg("%s", error.text);
    return target;
}

static struct target_result run(struct target *target, uint64_t size)
{
    char text[32];
    struct target_input input = {
        text, (size_t)snprintf(text, sizeof text, "%llu", (unsigned long long)size)};
    struct target_result result;
    struct error error;
    if (!target_run(target, &input, &result, &error))
        fail_msg("%s", error.text);
    return result;
}

static uint64_t peak_memory(void)
{
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    return (uint64_t)usage.ru_maxrss << 10;
}

static void long_runs_keep_all_their_trace(void **state)
{
    (void)state;
    for (enum target_mode mode = TARGET_MODE_EXEC; mode <= TARGET_MODE_SNAPSHOT; mode++) {
        uint64_t before = peak_memory();
        struct target *target = start(mode, 0);
        assert_false(run(target, 64 * MIB).lost);
        assert_false(run(target, 4096).lost);
        assert_false(run(target, 16 * MIB).lost);
        target_close(target);
        assert_int_equal(received, 80 * MIB + 4096);
        assert_int_equal(wrong_words, 0);
        assert_in_range(peak_memory() - before, 0, 32 * MIB);
    }
}

static void a_run_that_never_ends_meets_its_time_limit(void **state)
{
    (void)state;
    struct target *target = start(TARGET_MODE_SNAPSHOT, 100);
    assert_true(run(target, UINT64_C(1) << 50).timed_out);
    target_close(target);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(long_runs_keep_all_their_trace),
        cmocka_unit_test(a_run_that_never_ends_meets_its_time_limit),
    };
    if (!counter_is_allowed())
        return EXIT_SKIPPED;
    int file = memfd_create("ring", MFD_CLOEXEC);
    if (ftruncate(file, sizeof *memory) != 0 || !cpu_pin(0, sched_getcpu()))
        return EXIT_FAILURE;
    memory = mmap(NULL, sizeof *memory, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    snprintf(memory_path, sizeof memory_path, "/proc/%d/fd/%d", getpid(), file);
    counter_set_ring(file, WRITER_RING_SIZE);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
