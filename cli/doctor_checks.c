#include "cli/doctor_checks.h"

#include "harness/program.h"

#include <fcntl.h>
#include <poll.h>
#include <regex.h>
#include <signal.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define PATIENCE_MS 10000

bool doctor_say(enum verdict verdict, const char *subject, const char *format, ...)
{
    static const char *const labels[] = {"ok", "note", "PROBLEM"};
    va_list arguments;
    va_start(arguments, format);
    printf("%-8s %-10s ", labels[verdict], subject);
    vprintf(format, arguments);
    putchar('\n');
    fflush(stdout);
    va_end(arguments);
    return verdict != VERDICT_PROBLEM;
}

/* The start of what a program prints when given one option. */
static void ask(const char *program, const char *option, char *answer, size_t size)
{
    int ends[2];
    answer[0] = '\0';
    if (pipe2(ends, O_CLOEXEC) != 0)
        return;
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDERR_FILENO);
    pid_t child;
    char *argv[] = {(char *)program, (char *)option, NULL};
    bool started = posix_spawn(&child, program, &actions, NULL, argv, environ) == 0;
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);

    size_t used = 0;
    ssize_t got;
    while (poll(&(struct pollfd){.fd = ends[0], .events = POLLIN}, 1, PATIENCE_MS) > 0 &&
           (got = read(ends[0], answer + used, size - 1 - used)) > 0)
        used += (size_t)got;
    answer[used] = '\0';
    close(ends[0]);
    if (started) {
        kill(child, SIGKILL);
        waitpid(child, NULL, 0);
    }
}

struct version {
    char text[32];
};

/* The first number after `title`. Before that, afl-fuzz lists the AFL_ variables that are set. */
static struct version version_of(const char *program, const char *option, const char *title)
{
    struct version version = {"unknown"};
    char answer[8192];
    regex_t pattern;
    regmatch_t match;
    ask(program, option, answer, sizeof answer);
    const char *text = strstr(answer, title);
    if (!text || regcomp(&pattern, "[0-9]+(\\.[0-9]+)+[a-z]?", REG_EXTENDED) != 0)
        return version;
    if (regexec(&pattern, text, 1, &match, 0) == 0)
        snprintf(version.text, sizeof version.text, "%.*s", match.rm_eo - match.rm_so,
                 text + match.rm_so);
    regfree(&pattern);
    return version;
}

static bool check_files(void)
{
    static const char *const needed[] = {"keeper",    "agent64.so", "heap64.so", "driver64",
                                         "plugin.so", "mutator.so", "sample64"};
    struct error error;
    char path[PATH_MAX];
    for (size_t i = 0; i < sizeof needed / sizeof *needed; i++)
        if (!find_helper(needed[i], path, &error))
            return doctor_say(VERDICT_PROBLEM, "ptedge", "%s", error.text);
    *strrchr(path, '/') = '\0';
    return doctor_say(VERDICT_OK, "ptedge", "version %s, with its files in %s", ptedge_version(),
                      path);
}

/* Starts a program of ours as far as its main. Returns the source that did it, or NULL. */
static const struct source_type *try_start(const char *helper, const struct source_type *source,
                                           const char *qemu, struct error *error)
{
    char program[PATH_MAX];
    if (!find_helper(helper, program, error))
        return NULL;
    struct target_options options = {
        .argv = (char *[]){program, NULL}, .source = source, .qemu = qemu, .pass_input = true};
    struct target *target = target_open(&options, NULL, error);
    source = target ? target_info(target)->source : NULL;
    target_close(target);
    return source;
}

/* Prints the line on a source, with this verdict if it cannot be used. True if it can. */
static bool check_source(const struct source_type *source, const struct target_options *options,
                         enum verdict otherwise)
{
    struct source_facts facts = target_source_facts(source, options);
    struct error why;
    bool works = try_start("sample64", source, options->qemu, &why) != NULL;
    if (!works)
        doctor_say(otherwise, facts.subject, "%s", why.text);
    else if (facts.tool[0])
        doctor_say(VERDICT_OK, facts.subject, "%s, version %s, %s", facts.tool,
                   version_of(facts.tool, "--version", "version").text, facts.text);
    else
        doctor_say(facts.limited ? VERDICT_NOTE : VERDICT_OK, facts.subject, "%s", facts.text);
    return works;
}

/* With `all`, also prints the sources after the one that is picked. */
static const struct source_type *check_sources(const struct target_options *options, bool all)
{
    const struct source_type *picked = NULL, *source;
    for (size_t i = 0; (source = target_source_at(i)) && (all || !picked); i++) {
        bool eligible = !picked && (!options->source || options->source == source);
        bool needed = eligible && (options->source || !target_source_at(i + 1));
        if ((all || eligible) &&
            check_source(source, options, needed ? VERDICT_PROBLEM : VERDICT_NOTE) && eligible)
            picked = source;
    }
    return picked;
}

bool doctor_pick_source(struct target_options *options)
{
    options->source = check_sources(options, false);
    return options->source != NULL;
}

/* With --qemu, which emulates one width, the one in PATH is tried. */
static void check_32_bit(const struct source_type *source)
{
    struct error error;
    if ((source = try_start("sample32", source, NULL, &error)))
        doctor_say(VERDICT_OK, "32-bit", "programs start, with the %s source",
                   target_source_name(source));
    else
        doctor_say(VERDICT_NOTE, "32-bit", "%s", error.text);
}

static bool check_afl(void)
{
    char path[PATH_MAX];
    if (!find_executable("afl-fuzz", path))
        return doctor_say(VERDICT_PROBLEM, "AFL++",
                          "afl-fuzz is not in PATH; install it with 'sudo apt install afl++'");
    return doctor_say(VERDICT_OK, "AFL++", "%s, version %s", path,
                      version_of(path, "-h", "afl-fuzz++").text);
}

static void check_core_pattern(void)
{
    FILE *file = fopen("/proc/sys/kernel/core_pattern", "re");
    if (!file)
        return;
    if (fgetc(file) == '|')
        doctor_say(VERDICT_NOTE, "crashes",
                   "each starts a crash reporter, so it is slow and may pass for a hang; stop that "
                   "with 'sudo sysctl kernel.core_pattern=core'");
    fclose(file);
}

bool doctor_check_machine(const struct target_options *options)
{
    const struct source_type *source = check_files() ? check_sources(options, true) : NULL;
    bool ready = source != NULL;
    if (ready)
        check_32_bit(options->source);
    ready &= check_afl();
    check_core_pattern();
    if (ready)
        printf(
            "\nReady to fuzz with the %s source; 'ptedge doctor --self-test' checks its edges.\n",
            target_source_name(source));
    return ready;
}
