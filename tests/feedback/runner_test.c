/* The runner over a scripted target, as no real one loses trace on demand. The functions below take
 * the place of the harness's; the packets and the decoder are real. */
#include "feedback/runner.h"
#include "harness/source.h"

#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <string.h>

#include <cmocka.h>

#define CODE_ADDRESS 0x1000
#define MAP_SIZE 4096

enum damage {
    INTACT,
    GAP,
    OVERFLOW,
    NO_CODE
};

struct scripted_run {
    uint8_t loops; /* the count of its one edge */
    enum damage damage;
    int status;
    bool timed_out;
};

static struct target {
    struct target_sink sink;
    ptedge_image *image;
    struct target_info info;
    const struct scripted_run *next, *end;
    bool fresh;
} scripted;

static const struct source_type software = {.name = "software"};

struct target *target_open(const struct target_options *options, const struct target_sink *sink,
                           struct error *error)
{
    static const uint8_t jump_to_self_if_equal[] = {0x74, 0xfe};

    (void)options;
    (void)error;
    scripted = (struct target){.sink = *sink, .image = ptedge_image_new()};
    ptedge_image_add_memory(scripted.image, jump_to_self_if_equal, 2, CODE_ADDRESS, NULL, 0);
    return sink->open(sink->context, scripted.image, &scripted.info.config) ? &scripted : NULL;
}

static void emit(struct ptedge_packet packet)
{
    uint8_t bytes[PTEDGE_PACKET_MAX_SIZE];
    size_t size = ptedge_packet_encode(&packet, bytes);

    assert_true(scripted.sink.trace(scripted.sink.context,
                                    &(struct target_stream){.image = scripted.image}, bytes, size));
}

static void emit_loop(uint64_t address, uint8_t loops)
{
    emit((struct ptedge_packet){.type = PTEDGE_PACKET_TIP_PGE, .ip = {address, PTEDGE_IP_FULL}});
    emit((struct ptedge_packet){.type = PTEDGE_PACKET_TNT64, .tnt = {(1U << loops) - 1, loops}});
    emit((struct ptedge_packet){.type = PTEDGE_PACKET_FUP, .ip = {address, PTEDGE_IP_FULL}});
    emit((struct ptedge_packet){.type = PTEDGE_PACKET_TIP_PGD});
}

bool target_run(struct target *target, const struct target_input *input,
                struct target_result *result, struct error *error)
{
    (void)input;
    (void)error;
    assert_true(target->next < target->end);
    const struct scripted_run *run = target->next++;

    target->sink.begin(target->sink.context);
    emit((struct ptedge_packet){.type = PTEDGE_PACKET_PSB});
    emit((struct ptedge_packet){.type = PTEDGE_PACKET_MODE_EXEC, .exec.cs_l = true});
    emit((struct ptedge_packet){.type = PTEDGE_PACKET_PSBEND});
    emit_loop(CODE_ADDRESS, run->loops);
    if (run->damage == OVERFLOW)
        emit((struct ptedge_packet){.type = PTEDGE_PACKET_OVF});
    if (run->damage == NO_CODE)
        emit_loop(2 * CODE_ADDRESS, 1);
    target->sink.end(target->sink.context);

    *result = (struct target_result){
        .status = run->status,
        .crash = {.kind = run->status && !run->timed_out ? CRASH_SIGNAL : CRASH_NONE,
                  .signal = run->status},
        .timed_out = run->timed_out,
        .lost = run->damage == GAP,
        .fresh = target->fresh};
    target->fresh = false;
    return true;
}

pid_t target_prepare(struct target *target, struct error *error)
{
    (void)target;
    (void)error;
    return 1;
}

bool target_is_cold(const struct target *target)
{
    return target->fresh;
}

const char *target_describe_ending(const struct target_result *result,
                                   char text[TARGET_ENDING_SIZE])
{
    (void)result;
    text[0] = '\0';
    return text;
}

void target_retire_worker(struct target *target)
{
    target->fresh = true;
}

const struct source_type *target_next_source(const struct target *target)
{
    return target->info.from_cpu ? &software : NULL;
}

bool target_change_source(struct target *target, const struct source_type *source,
                          struct error *error)
{
    (void)error;
    target->info = (struct target_info){.source = source};
    return true;
}

const char *target_source_name(const struct source_type *source)
{
    return source ? source->name : "hardware";
}

void target_set_timeout(struct target *target, unsigned timeout_ms)
{
    (void)target;
    (void)timeout_ms;
}

const char *target_next_notice(struct target *target)
{
    (void)target;
    return NULL;
}

const struct target_info *target_info(const struct target *target)
{
    return &target->info;
}

void target_close(struct target *target)
{
    if (!target)
        return;
    ptedge_image_free(target->image);
}

static struct runner *runner;
static struct runner_outcome outcome;

static int open_runner(void **state)
{
    (void)state;
    runner = runner_open(&(struct runner_options){.map_size = MAP_SIZE}, &(struct error){0});
    return !runner;
}

static int close_runner(void **state)
{
    (void)state;
    runner_close(runner);
    return 0;
}

/* Gives the runner one input, which must take exactly these runs. Returns the edge's count. */
static unsigned run_script(const struct scripted_run *runs, size_t count)
{
    uint8_t map[MAP_SIZE] = {0};
    unsigned sum = 0;

    scripted.next = runs;
    scripted.end = runs + count;
    assert_true(runner_run(runner, NULL, NULL, map, &outcome, &(struct error){0}));
    assert_ptr_equal(scripted.next, scripted.end);
    assert_int_equal(map[MAP_FIXED_BYTE], 1);
    for (size_t i = MAP_FIRST_EDGE_BYTE; i < MAP_SIZE; i++)
        sum += map[i];
    return sum;
}

#define RUNS(...)                                                                                  \
    run_script((struct scripted_run[]){__VA_ARGS__},                                               \
               sizeof((struct scripted_run[]){__VA_ARGS__}) / sizeof(struct scripted_run))

static void lost_trace_is_repeated_and_counted(void **state)
{
    (void)state;
    assert_int_equal(
        RUNS({.loops = 2, .damage = GAP}, {.loops = 3, .damage = OVERFLOW}, {.loops = 7}), 7);
    assert_false(outcome.incomplete);
    assert_int_equal(runner_counters(runner)->overflows, 2);
    assert_int_equal(runner_counters(runner)->repeats, 2);
}

static void lasting_loss_gives_no_edges_unless_it_crashed_or_hung(void **state)
{
    const struct scripted_run lossy = {.loops = 2, .damage = GAP},
                              crash = {.loops = 3, .damage = GAP, .status = SIGSEGV};

    (void)state;
    assert_int_equal(RUNS(lossy, lossy, lossy), 0);
    assert_true(outcome.incomplete);
    assert_int_equal(runner_counters(runner)->incomplete, 1);
    assert_int_equal(RUNS(crash, crash, crash, crash, crash, crash), 3);
    assert_int_equal(RUNS({.loops = 4, .damage = GAP, .status = SIGKILL, .timed_out = true}), 4);
    assert_int_equal(runner_counters(runner)->hangs, 1);
}

static void an_error_is_repeated_until_it_proves_lasting(void **state)
{
    const struct scripted_run faulty = {.loops = 2, .damage = NO_CODE};

    (void)state;
    assert_int_equal(RUNS(faulty, {.loops = 5}), 5);
    assert_int_equal(RUNS(faulty, faulty), 2);
    assert_int_equal(RUNS(faulty), 2);
    assert_int_equal(runner_counters(runner)->decode_errors, 4);
}

static void a_crash_needs_a_fresh_process_once(void **state)
{
    const struct scripted_run crash = {.loops = 2, .status = SIGSEGV};

    (void)state;
    assert_int_equal(RUNS(crash, {.loops = 6}), 6);
    assert_int_equal(outcome.run.status, 0);
    assert_int_equal(runner_counters(runner)->unconfirmed, 1);

    assert_int_equal(RUNS(crash, crash), 2);
    assert_int_equal(outcome.run.status, SIGSEGV);
    assert_int_equal(RUNS(crash), 2);
    assert_int_equal(runner_counters(runner)->crashes, 2);
}

static void the_hardware_is_left_only_if_runs_keep_losing_trace(void **state)
{
    (void)state;
    const struct scripted_run lost = {.loops = 1, .damage = OVERFLOW}, whole = {.loops = 4};
    scripted.info.from_cpu = true;
    for (int i = 0; i < 100; i++)
        assert_int_equal(i % 10 ? RUNS(whole) : RUNS(lost, whole), 4);
    assert_null(scripted.info.source);

    assert_int_equal(RUNS(lost, lost, lost, whole), 4);
    assert_ptr_equal(scripted.info.source, &software);
    assert_non_null(strstr(runner_next_notice(runner), "using the software source from now on"));
}

int main(void)
{
#define TEST(name) cmocka_unit_test_setup_teardown(name, open_runner, close_runner)
    const struct CMUnitTest tests[] = {
        TEST(lost_trace_is_repeated_and_counted),
        TEST(lasting_loss_gives_no_edges_unless_it_crashed_or_hung),
        TEST(an_error_is_repeated_until_it_proves_lasting),
        TEST(the_hardware_is_left_only_if_runs_keep_losing_trace),
        TEST(a_crash_needs_a_fresh_process_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
