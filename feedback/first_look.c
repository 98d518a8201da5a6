#include "feedback/first_look.h"

#include "base/clock.h"
#include "feedback/input.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#define SHORTEST_LIMIT_MS 3000
#define MOST_TIMED_RUNS 16
#define FEWEST_TIMED_RUNS 3
#define TIME_FOR_TIMING (NS_PER_SECOND / 2)

/* A shorter run is mostly the fuzzer's own work, which no entry saves. */
#define SHORTEST_RUN_TO_CUT (NS_PER_MS / 2)

__attribute__((format(printf, 2, 3))) static struct finding find(enum finding_weight weight,
                                                                 const char *format, ...)
{
    struct finding finding = {.weight = weight};
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(finding.text, sizeof finding.text, format, arguments);
    va_end(arguments);
    return finding;
}

static bool takes_file(const struct target_options *options)
{
    for (size_t i = 1; options->argv[i]; i++)
        if (strstr(options->argv[i], "@@"))
            return true;
    return options->input_file != NULL;
}

static const char *remedy_for_unread(const struct target_options *options,
                                     const struct target_sightings *seen)
{
    if (options->socket.port)
        return "check the port and the protocol of --socket";
    if (takes_file(options) && seen->read_standard_input)
        return options->input_file ? "it reads standard input, so leave out -f"
                                   : "it reads standard input, so leave out @@";
    if (seen->wants_terminal && !options->terminal)
        return takes_file(options) ? "it asks for a terminal, which --terminal serves"
                                   : "it asks for a terminal, which --terminal serves; if it takes "
                                     "a file name, @@ is missing from its arguments";
    if (takes_file(options))
        return "check its arguments, and whether it needs an extension such as -e png";
    return "if it takes a file name, @@ is missing from its arguments; if it reads a fixed path, "
           "give -f PATH";
}

static struct finding explain_unread(const struct target_options *options,
                                     const struct target_sightings *seen,
                                     const struct target_result *result)
{
    char socket[TARGET_SOCKET_SIZE], ending[TARGET_ENDING_SIZE];
    target_describe_socket(seen->socket, socket);
    if (seen->socket.port && !options->socket.port)
        return find(result->timed_out && !seen->is_client ? FINDING_HOPELESS : FINDING_MISTAKE,
                    "the input is never read: the target %s %s, which --socket %s serves",
                    seen->is_client ? "calls" : "waits on the socket", socket, socket);
    return find(FINDING_MISTAKE, "the input is never read, and the target %s: %s",
                target_describe_ending(result, ending), remedy_for_unread(options, seen));
}

static struct finding explain(const struct target_options *options,
                              const struct target_sightings *seen,
                              const struct target_result *result)
{
    if (seen->read_before_entry)
        return find(FINDING_MISTAKE,
                    "the input is read before the entry, %s, so %s; give an earlier --entry, or "
                    "pass the input there with --input-in",
                    options->entry ? options->entry : "main",
                    seen->read ? "runs may keep a part of the first one"
                               : "every run gets the same one");
    if (!seen->read)
        return explain_unread(options, seen, result);
    if (seen->other_reader[0] && !options->follow_exec)
        return find(FINDING_MISTAKE,
                    "the input is read by %s, which the target starts and which is not traced; "
                    "add --follow-exec, or make that program the target",
                    seen->other_reader);
    return (struct finding){.weight = FINDING_NONE};
}

/* The time of the fastest run, which other work on the machine changes least. 0 if the runs do not
 * end as `expected`, or if they miss the input though the options have them watched. */
static uint64_t time_runs(const struct runner_options *options, const struct target_input *seed,
                          const struct target_result *expected)
{
    struct error error;
    struct runner *runner = runner_open(options, &error);
    uint64_t start = monotonic_ns(), best = runner ? UINT64_MAX : 0;
    struct target_sightings seen;
    for (unsigned i = 0; best && i < MOST_TIMED_RUNS &&
                         (i < FEWEST_TIMED_RUNS || monotonic_ns() - start < TIME_FOR_TIMING);
         i++) {
        struct runner_outcome outcome;
        uint64_t before = monotonic_ns();
        bool is_same = runner_run(runner, seed, NULL, NULL, &outcome, &error) &&
                       outcome.run.status == expected->status;
        uint64_t time = monotonic_ns() - before;
        best = !is_same ? 0 : time < best ? time : best;
    }
    if (best && options->target.looks) {
        target_sightings(runner_target(runner), &seen);
        best = seen.read && !seen.read_before_entry ? best : 0;
    }
    runner_close(runner);
    return best;
}

static struct finding weigh_start_up(struct runner_options options, const struct target_input *seed,
                                     const char *place, const struct target_result *expected)
{
    uint64_t whole = time_runs(&options, seed, expected);
    if (whole < SHORTEST_RUN_TO_CUT)
        return (struct finding){.weight = FINDING_NONE};
    struct runner_options shortened = options;
    shortened.target.entry = place;
    shortened.target.looks = true;
    uint64_t rest = time_runs(&shortened, seed, expected);
    if (rest && rest <= whole / 2) { /* once more, as the machine may have been busy */
        uint64_t again = time_runs(&options, seed, expected);
        whole = again < whole ? again : whole;
    }
    if (!rest || rest > whole / 2 || whole < SHORTEST_RUN_TO_CUT)
        return (struct finding){.weight = FINDING_NONE};
    return find(FINDING_ADVICE,
                "most of each run is start-up: --entry %s skips it, and runs the seed %.1f times "
                "as fast (%.2f ms, against %.2f)",
                place, (double)whole / (double)rest, (double)rest / NS_PER_MS,
                (double)whole / NS_PER_MS);
}

static bool watch_seed(struct target_options options, const struct target_input *seed,
                       struct target_sightings *seen, struct target_result *result)
{
    struct input_backup backup = {0};
    struct error error;
    options.looks = options.follow_exec = true;
    struct target *target = target_open(&options, NULL, &error);
    input_backup_save(&backup, options.input_file);
    bool ran = target && target_run(target, seed, result, &error);
    input_backup_tidy(&backup);
    input_backup_free(&backup);
    if (ran)
        target_sightings(target, seen);
    target_close(target);
    return ran;
}

struct finding first_look(const struct runner_options *given, const struct target_input *seed)
{
    struct runner_options options = {.target = given->target, .cache_size = given->cache_size};
    struct target_options *target = &options.target;
    struct target_sightings seen;
    struct target_result result;
    target->source = target_source_named("native");
    target->pass_input = true;
    target->start_input = *seed;
    target->warn = NULL;
    if (target->timeout_ms < SHORTEST_LIMIT_MS)
        target->timeout_ms = SHORTEST_LIMIT_MS;
    if (target->library || target->function || target->input_in ||
        given->target.source == target_source_named("emulated") ||
        !watch_seed(*target, seed, &seen, &result))
        return (struct finding){.weight = FINDING_NONE};

    struct finding finding = explain(target, &seen, &result);
    if (finding.weight || target->entry || target->mode == TARGET_MODE_EXEC || result.timed_out ||
        result.crash.kind || seen.other_reader[0] || !seen.place_before_input[0])
        return finding;
    return weigh_start_up(options, seed, seen.place_before_input, &result);
}
