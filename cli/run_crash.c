#include "cli/run_crash.h"

#include "cli/memory.h"
#include "libdecode/tools.h"
#include "report/triage/examiner.h"
#include "report/triage/triage.h"

#include <inttypes.h>
#include <string.h>
#include <unistd.h>

/* With no time limit, a repeat gets this much more than ten times what the run took. */
#define PATIENCE_MS 10000

struct target_sink run_crash_start(struct run_crash *crash)
{
    *crash = (struct run_crash){.history = {.pace = HISTORY_LATER, .facts.files = &crash->files},
                                .account.kind = BUG_NONE};
    return history_sink(&crash->history);
}

static void write_location(ptedge_image *image, uint64_t address, FILE *out)
{
    struct ptedge_location location = image_locate(image, address);
    char name[TEXT_SIZE];

    if (location.module)
        fprintf(out, "%s+", PRINTABLE(basename(location.module->path), name));
    fprintf(out, "0x%" PRIx64, location.offset);
}

static void write_branches(const struct thread_history *thread, bool is_only_thread, FILE *out)
{
    static const char *const kinds[] = {
        [PTEDGE_CLASS_CONDITIONAL] = "branch", [PTEDGE_CLASS_JUMP] = "jump",
        [PTEDGE_CLASS_CALL] = "call",          [PTEDGE_CLASS_RETURN] = "return",
        [PTEDGE_CLASS_FAR_JUMP] = "far",       [PTEDGE_CLASS_FAR_CALL] = "far",
        [PTEDGE_CLASS_FAR_RETURN] = "far",
    };

    if (is_only_thread)
        fputs("\nlast branches\n", out);
    else
        fprintf(out, "\nlast branches of thread %d\n", thread->tid);
    for (unsigned age = LAST_BRANCHES; age--;) {
        const struct taken_branch *branch = thread_last_branch(thread, age);
        if (!branch)
            continue;
        fprintf(out, "  %-7s", kinds[branch->kind]);
        write_location(thread->image, branch->from, out);
        fputs(" -> ", out);
        if (branch->has_to)
            write_location(thread->image, branch->to, out);
        else
            fputs(branch->left ? "untraced code" : "?", out);
        putc('\n', out);
    }
    if (thread->stop) {
        fputs("  stopped at ", out);
        write_location(thread->image, thread->stop, out);
        putc('\n', out);
    }
}

static char *list_last_branches(const struct history *history, const struct target_result *run)
{
    const struct thread_history *culprit = history_culprit(history, run);
    unsigned count = 0;
    char *text;
    size_t size;
    FILE *out = allocated(open_memstream(&text, &size));

    for (uint32_t i = 0; i < history->threads.count; i++)
        count += thread_has_run(history->threads.items[i]);
    if (culprit)
        write_branches(culprit, count == 1, out);
    for (uint32_t i = 0; i < history->threads.count; i++)
        if (history->threads.items[i] != culprit && thread_has_run(history->threads.items[i]))
            write_branches(history->threads.items[i], count == 1, out);
    return fclose(out) == 0 ? text : allocated(NULL);
}

void run_crash_note(struct run_crash *crash, struct target *target, const struct target_result *run)
{
    struct evidence evidence = {run, target, &crash->history, "", false};

    if (!run->crash.kind && !run->timed_out)
        return;
    if (!history_finish(&crash->history, run) ||
        !account_make(&crash->account, &evidence, &crash->files))
        out_of_memory();
    crash->patience_ms = PATIENCE_MS + (unsigned)(run->duration_ns / 100000);
    if (run->crash.kind != CRASH_HEAP)
        crash->last_branches = list_last_branches(&crash->history, run);
}

/* With its input lost, the target may crash in another way. */
static bool is_same_bug(const struct account *first, const struct account *again, bool has_input)
{
    if (again->kind == BUG_NONE || (first->kind == BUG_HANG) != (again->kind == BUG_HANG))
        return false;
    return has_input || first->id == again->id ||
           (first->frames.count && again->frames.count &&
            first->frames.items[first->own_frame].place.address ==
                again->frames.items[again->own_frame].place.address);
}

static void examine_and_print(struct run_crash *crash, struct target_options options,
                              const struct target_input *input)
{
    bool has_input = input || lseek(STDIN_FILENO, 0, SEEK_SET) == 0;
    unsigned timeout_ms = options.timeout_ms ? options.timeout_ms : crash->patience_ms;
    char path[PATH_MAX];
    bool has_path =
        realpath("/proc/self/fd/0", path) && strncmp(path, "/dev/", strlen("/dev/")) != 0;
    struct account again = {0}, *account = &crash->account;
    struct error error;

    if (!has_input) {
        options.pass_input = true;
        input = &options.start_input; /* which is empty */
    }
    struct examiner *examiner = examiner_open(&options, &crash->files, &error);
    if (examiner && examiner_run(examiner, input, timeout_ms, &again, &error) &&
        is_same_bug(account, &again, has_input)) {
        examiner_run_alone(examiner, input, timeout_ms, account = &again);
    } else {
        snprintf(account->alone_ending, TARGET_ENDING_SIZE, "%s",
                 has_input ? "it did not happen in a second run"
                           : "standard input cannot be read again");
    }
    options.pass_input = false;
    char *command = examiner ? repeat_command(&options, &(struct surroundings){0},
                                              runner_target(examiner_runner(examiner)), account,
                                              has_path ? path : NULL)
                             : NULL;
    char *shown = command && !has_path && (account != &again || target_takes_input(&options))
                      ? text_format("%s  # with the same standard input", command)
                      : NULL;
    putchar('\n');
    account_write(account, shown ? shown : command, stdout);
    free(shown);
    free(command);
    account_free(&again);
    examiner_close(examiner);
}

void run_crash_finish(struct run_crash *crash, const struct target_options *options,
                      const struct target_input *input)
{
    fflush(stdout);
    if (crash->account.kind != BUG_NONE)
        examine_and_print(crash, *options, input);
    if (crash->last_branches)
        fputs(crash->last_branches, stdout);
    free(crash->last_branches);
    account_free(&crash->account);
    history_free(&crash->history);
    code_files_free(&crash->files);
}
