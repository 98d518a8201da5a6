/* What the hardware source asks of the real kernel, apart from PT itself. */
#include "harness/hardware/cpu.h"
#include "harness/source.h"
#include "tests/harness/hardware/counter.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static char mapped[1 << 16];

static void note_mapping(void *context, const struct target_mapping *mapping)
{
    (void)context;
    size_t used = strlen(mapped);
    snprintf(mapped + used, sizeof mapped - used, "%s %s\n", basename(mapping->path),
             mapping->traced ? "traced" : "untraced");
}

static struct target *start(enum target_mode mode, char **argv)
{
    struct target_options options = {
        .argv = argv, .source = &hardware_source, .mode = mode, .pass_input = true};
    struct error error;
    mapped[0] = '\0';
    struct target *target =
        target_open(&options, &(struct target_sink){.mapping = note_mapping}, &error);
    if (!target)
        fail_msg("%s", error.text);
    return target;
}

static struct target *start_scenes(enum target_mode mode)
{
    static char *argv[] = {SCENES, NULL};
    return start(mode, argv);
}

static struct target_result run(struct target *target, const char *text)
{
    struct target_result result;
    struct error error;
    mapped[0] = '\0';
    if (!target_run(target, &(struct target_input){text, strlen(text)}, &result, &error))
        fail_msg("%s", error.text);
    assert_int_equal(result.status, 0);
    return result;
}

static bool noticed(struct target *target, const char *words)
{
    for (const char *notice; (notice = target_next_notice(target));)
        if (strstr(notice, words))
            return true;
    return false;
}

static void every_root_is_turned_on_by_its_execve(void **state)
{
    (void)state;
    struct target *target = start_scenes(TARGET_MODE_EXEC);
    for (int i = 0; i < 40; i++) {
        uint64_t before = counter_read();
        assert_true(target_prepare(target, &(struct error){0}) > 0);
        assert_int_equal(counter_read(), before);
        assert_false(run(target, "").lost);
        assert_true(counter_read() > before);
        assert_non_null(strstr(mapped, "scenes64 traced\n"));
        assert_non_null(strstr(mapped, "libc.so.6 untraced\n"));
        assert_non_null(strstr(mapped, "[vdso] untraced\n"));
        assert_null(strstr(mapped, "keeper"));
    }
    target_close(target);
}

static void workers_threads_and_children_inherit_the_event(void **state)
{
    (void)state;
    struct target *target = start_scenes(TARGET_MODE_FORK);
    assert_non_null(strstr(mapped, "liblinked64.so traced\n"));
    const char *inputs[] = {"", "threads 8", "children 8"};
    uint64_t counts[3];
    for (size_t i = 0; i < 3; i++) {
        uint64_t before = counter_read();
        assert_true(target_prepare(target, &(struct error){0}) > 0);
        assert_int_equal(counter_read(), before);
        assert_false(run(target, inputs[i]).lost);
        counts[i] = counter_read() - before;
    }
    assert_true(counts[0] > 0 && counts[1] >= counts[0] + 8 && counts[2] >= counts[0] + 8);
    target_close(target);
}

/* These records are enough to wrap their ring several times. */
static void libraries_are_reported_and_other_programs_are_not(void **state)
{
    (void)state;
    struct target *target = start_scenes(TARGET_MODE_SNAPSHOT);
    for (int i = 0; i < 15; i++) {
        assert_false(run(target, "plugins 200").lost);
        assert_int_equal(strlen(mapped), 100 * strlen("libeven64.so traced\nlibodd64.so traced\n"));
    }
    assert_false(run(target, "execute 1").lost);
    assert_string_equal(mapped, "");
    assert_true(noticed(target, "execve"));
    target_close(target);
}

static cpu_set_t cpus_of(pid_t pid)
{
    cpu_set_t cpus;
    assert_int_equal(sched_getaffinity(pid, sizeof cpus, &cpus), 0);
    return cpus;
}

static void a_target_that_leaves_its_cpu_loses_the_run(void **state)
{
    (void)state;
    cpu_set_t ours = cpus_of(0);
    if (CPU_COUNT(&ours) < 2) {
        puts("skipped: a target that leaves its CPU: there is only one");
        skip();
    }
    struct target *target = start_scenes(TARGET_MODE_FORK);
    pid_t worker = target_prepare(target, &(struct error){0});
    cpu_set_t traced = cpus_of(worker), others;
    assert_int_equal(CPU_COUNT(&traced), 1);
    CPU_XOR(&others, &ours, &traced);
    assert_int_equal(sched_setaffinity(worker, sizeof others, &others), 0);
    assert_true(run(target, "branches 10000").lost);
    assert_true(noticed(target, "CPU affinity"));
    assert_false(run(target, "branches 10000").lost);
    target_close(target);
}

/* Enough claims that those of other tests, running now, do not matter. */
static void targets_spread_over_the_cpus(void **state)
{
    (void)state;
    cpu_set_t ours = cpus_of(0), used;
    CPU_ZERO(&used);
    int claims[12];
    for (size_t i = 0; i < 12; i++)
        CPU_SET((size_t)cpu_claim(&claims[i]), &used);
    for (size_t i = 0; i < 12; i++)
        close(claims[i]);
    assert_true(CPU_COUNT(&used) > 1 || CPU_COUNT(&ours) == 1);
    CPU_OR(&used, &used, &ours);
    assert_true(CPU_EQUAL(&used, &ours));
}

static void a_fast_core_is_taken_before_a_slow_one(void **state)
{
    (void)state;
    cpu_set_t ours = cpus_of(0);
    char list[32];
    int claim, lowest = 0;
    while (!CPU_ISSET((size_t)lowest, &ours))
        lowest++;
    snprintf(list, sizeof list, "1020-1023,%d", lowest);
    setenv("MODEL_FAST_CPUS", list, 1);
    /* Other tests' targets may hold it, but not in this network namespace. */
    if (unshare(CLONE_NEWUSER | CLONE_NEWNET) != 0) {
        puts("skipped: fast cores: this user may make no namespace");
        skip();
    }
    assert_int_equal(cpu_claim(&claim), lowest);
    assert_true(cpu_claim(&claim) != lowest || CPU_COUNT(&ours) == 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_root_is_turned_on_by_its_execve),
        cmocka_unit_test(workers_threads_and_children_inherit_the_event),
        cmocka_unit_test(libraries_are_reported_and_other_programs_are_not),
        cmocka_unit_test(a_target_that_leaves_its_cpu_loses_the_run),
        cmocka_unit_test(targets_spread_over_the_cpus),
        cmocka_unit_test(a_fast_core_is_taken_before_a_slow_one),
    };
    setenv("MODEL_FILTERS", "2", 1); /* which a counter refuses */
    return counter_is_allowed() ? cmocka_run_group_tests(tests, NULL, NULL) : EXIT_SKIPPED;
}
