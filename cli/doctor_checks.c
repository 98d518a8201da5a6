#include "cli/doctor_checks.h"

#include "harness/emulated/emulated.h"
#include "harness/hardware/probe.h"
#include "harness/hardware/ring.h"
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
#define COMFORTABLE_RING ((size_t)4 << 20)
#define OTHER_QEMU                                                                                 \
    "use Debian 12's qemu-user, or build QEMU with './configure --enable-plugins "                 \
    "--target-list=x86_64-linux-user,i386-linux-user' and give --qemu PATH"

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
    static const char *const needed[] = {"keeper",    "agent64.so", "caller64",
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

bool doctor_check_hardware(enum verdict otherwise)
{
    struct hardware_limits limits;
    struct error why;
    if (!hardware_probe(RING_LARGEST, &limits, &why)) {
        doctor_say(otherwise, "Intel PT", "%s", why.text);
        return false;
    }
    bool small = limits.ring_size < COMFORTABLE_RING;
    return doctor_say(small ? VERDICT_NOTE : VERDICT_OK, "Intel PT",
                      "%u address filters, and a ring of %zu KiB%s", limits.filters,
                      limits.ring_size >> 10,
                      small ? ", which long runs may fill; " RING_REMEDY : "");
}

/* Starts a program of ours as far as its main. */
static bool try_start(const char *helper, enum target_source source, const char *qemu,
                      struct error *error)
{
    char program[PATH_MAX];
    if (!find_helper(helper, program, error))
        return false;
    struct target_options options = {
        .argv = (char *[]){program, NULL}, .source = source, .qemu = qemu, .pass_input = true};
    struct target *target = target_open(&options, NULL, error);
    bool started = target != NULL;
    target_close(target);
    return started;
}

/* From QEMU's own words in a failure. */
static const char *why_qemu_refuses(const char *failure)
{
    static const char *const causes[][2] = {
        {"plugin requires API version", "has another version of the plugin interface"},
        {"undefined symbol: qemu_plugin",
         "was built without plugins, or lacks a call that ours needs"},
    };
    for (size_t i = 0; i < sizeof causes / sizeof *causes; i++)
        if (strstr(failure, causes[i][0]))
            return causes[i][1];
    return NULL;
}

static bool check_qemu(const char *given, enum verdict otherwise)
{
    struct error error;
    char path[PATH_MAX];
    if (!emulated_find_qemu(given, 64, path, &error))
        return doctor_say(otherwise, "QEMU", "%s", error.text);
    struct version version = version_of(path, "--version", "version");
    if (try_start("sample64", TARGET_SOURCE_EMULATED, given, &error))
        return doctor_say(VERDICT_OK, "QEMU", "%s, version %s, loads the plugin", path,
                          version.text);
    const char *cause = why_qemu_refuses(error.text);
    if (cause)
        return doctor_say(otherwise, "QEMU", "%s, version %s, %s; " OTHER_QEMU, path, version.text,
                          cause);
    char *pointer_to_us = strstr(error.text, ". 'ptedge doctor'");
    if (pointer_to_us)
        *pointer_to_us = '\0';
    return doctor_say(otherwise, "QEMU", "%s; " OTHER_QEMU, error.text);
}

static bool check_hardware_start(void)
{
    struct error error;
    return try_start("sample64", TARGET_SOURCE_HARDWARE, NULL, &error) ||
           doctor_say(VERDICT_PROBLEM, "Intel PT", "%s", error.text);
}

/* With --qemu, which emulates one width, the one in PATH is tried. */
static void check_32_bit(enum target_source source)
{
    struct error error;
    if (try_start("sample32", source, NULL, &error))
        doctor_say(VERDICT_OK, "32-bit", "programs start");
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
    bool must_use_hardware = options->source == TARGET_SOURCE_HARDWARE;
    bool installed = check_files();
    bool has_pt = doctor_check_hardware(must_use_hardware ? VERDICT_PROBLEM : VERDICT_NOTE);
    bool emulated = options->source == TARGET_SOURCE_EMULATED || !(has_pt || must_use_hardware);
    enum target_source source = emulated ? TARGET_SOURCE_EMULATED : TARGET_SOURCE_HARDWARE;

    bool ready = installed && (emulated || (has_pt && check_hardware_start()));
    if (installed)
        ready &= check_qemu(options->qemu, emulated ? VERDICT_PROBLEM : VERDICT_NOTE);
    if (ready)
        check_32_bit(source);
    ready &= check_afl();
    check_core_pattern();
    if (ready)
        printf(
            "\nReady to fuzz with the %s source; 'ptedge doctor --self-test' checks its edges.\n",
            target_source_name(source));
    return ready;
}
