#include "report/output/files.h"

#include "libdecode/perf/perf.h"
#include "report/text.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

struct draft {
    const struct output *output;
    char *path;
    char *temporary; /* NULL for a device or a pipe, which is written in place */
    FILE *file;
};

/* What to remove, last first, unless all is written. It is global for the sake of atexit. */
static ARRAY(char *) made;

static void remove_made(void)
{
    while (made.count) {
        char *path = made.items[--made.count];
        remove(path);
        free(path);
    }
    ARRAY_FREE(made);
}

static void keep_made(void)
{
    while (made.count)
        free(made.items[--made.count]);
}

bool output_is_standard(const struct output *output)
{
    return output->path && !output->leaf &&
           (strcmp(output->path, "-") == 0 || strcmp(output->path, "/dev/stdout") == 0);
}

char *output_file(const struct output *output)
{
    bool needs_slash = output->leaf && output->path[strlen(output->path) - 1] != '/';
    return text_format("%s%s%s", output->path, needs_slash ? "/" : "",
                       output->leaf ? output->leaf : "");
}

static void make_folders_above(char *path)
{
    for (char *slash = path; *slash && (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        if (mkdir(path, 0777) == 0)
            PUSH(made, allocated(strdup(path)));
        *slash = '/';
    }
}

/* Follows links, so that the file is replaced and not the link. False with errno set. */
static bool resolve(struct draft *draft)
{
    char *real = realpath(draft->path, NULL);
    if (!real && errno == ENOENT) {
        char *copy = allocated(strdup(draft->path)), *folder = realpath(dirname(copy), NULL);
        const char *slash = strrchr(draft->path, '/');
        real = folder ? text_format("%s/%s", folder, slash ? slash + 1 : draft->path) : NULL;
        free(folder);
        free(copy);
    }
    if (real) {
        free(draft->path);
        draft->path = real;
    }
    return real != NULL;
}

static bool open_temporary(struct draft *draft, mode_t mode)
{
    int folder_length = (int)(strrchr(draft->path, '/') - draft->path);
    draft->temporary = text_format("%.*s/.ptedge-XXXXXX", folder_length, draft->path);
    int descriptor = mkostemp(draft->temporary, O_CLOEXEC);
    if (descriptor < 0)
        return false;
    PUSH(made, allocated(strdup(draft->temporary)));
    fchmod(descriptor, mode);
    draft->file = allocated(fdopen(descriptor, "w"));
    return true;
}

static bool open_draft(struct draft *draft)
{
    const struct output *output = draft->output;
    struct stat status;
    draft->path = output_file(output);
    if (output_is_standard(output))
        return true;
    if (output->leaf)
        make_folders_above(draft->path);
    if (stat(draft->path, &status) != 0) {
        mode_t mask = umask(0);
        umask(mask);
        return errno == ENOENT && resolve(draft) && open_temporary(draft, 0666 & ~mask);
    }
    if (S_ISREG(status.st_mode))
        return resolve(draft) && open_temporary(draft, status.st_mode & ACCESSPERMS);
    errno = EISDIR;
    return !S_ISDIR(status.st_mode) && access(draft->path, W_OK) == 0;
}

static bool fill_draft(struct draft *draft, const struct report *report)
{
    if (output_is_standard(draft->output)) {
        draft->output->write(report, stdout);
        return fflush(stdout) == 0 && !ferror(stdout);
    }
    if (!draft->file && !(draft->file = fopen(draft->path, "we")))
        return false;
    draft->output->write(report, draft->file);
    return fflush(draft->file) == 0 && !ferror(draft->file) &&
           (!draft->temporary || fsync(fileno(draft->file)) == 0);
}

static bool succeeded(bool success, const struct draft *draft)
{
    if (!success)
        text_warn("cannot write %s: %s", draft->path, strerror(errno));
    return success;
}

/* As in `--drcov one.data two.data`, where an option was taken for a switch. */
static bool holds_program_or_trace(const char *path)
{
    static const char psb[] = "\x02\x82\x02\x82";
    uint8_t head[PERF_MAGIC_SIZE] = {0};
    FILE *file = fopen(path, "re");
    if (!file)
        return false;
    size_t size = fread(head, 1, sizeof head, file);
    fclose(file);
    return perf_has_magic(head, size) || memcmp(head, ELFMAG, SELFMAG) == 0 ||
           memcmp(head, psb, strlen(psb)) == 0;
}

static bool open_drafts(struct draft *drafts, const struct output *outputs, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        drafts[i].output = &outputs[i];
        if (!outputs[i].path)
            continue;
        if (!succeeded(open_draft(&drafts[i]), &drafts[i]))
            return false;
        if (drafts[i].temporary && holds_program_or_trace(drafts[i].path)) {
            text_warn("%s is a program or a trace, and a report would destroy it; give the "
                      "output another name",
                      drafts[i].path);
            return false;
        }
        for (size_t k = 0; k < i; k++) {
            if (drafts[k].path && strcmp(drafts[k].path, drafts[i].path) == 0) {
                text_warn("two outputs would go to %s; give each a file", drafts[i].path);
                return false;
            }
        }
    }
    return true;
}

static void close_drafts(struct draft *drafts, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (drafts[i].file)
            fclose(drafts[i].file);
        free(drafts[i].path);
        free(drafts[i].temporary);
    }
    free(drafts);
    remove_made();
}

bool outputs_check(const struct output *outputs, size_t count)
{
    struct draft *drafts = zeroed(count, sizeof *drafts);
    bool fine = open_drafts(drafts, outputs, count);
    close_drafts(drafts, count);
    return fine;
}

/* Only calls that are safe in a signal handler; `made` does not change while this is set. */
static void remove_made_and_die(int signal_number)
{
    for (uint32_t i = made.count; i--;)
        if (unlink(made.items[i]) != 0)
            rmdir(made.items[i]);
    signal(signal_number, SIG_DFL);
    raise(signal_number);
}

static void handle_ending_signals(void (*handler)(int))
{
    static const int signals[] = {SIGHUP, SIGINT, SIGPIPE, SIGTERM};
    for (size_t i = 0; i < sizeof signals / sizeof *signals; i++)
        if (signal(signals[i], handler) == SIG_IGN)
            signal(signals[i], SIG_IGN);
}

bool outputs_write(const struct output *outputs, size_t count, const struct report *report)
{
    struct draft *drafts = zeroed(count, sizeof *drafts);
    atexit(remove_made);
    signal(SIGXFSZ, SIG_IGN);
    bool fine = open_drafts(drafts, outputs, count);
    handle_ending_signals(remove_made_and_die);
    for (size_t i = 0; fine && i < count; i++)
        fine = !drafts[i].path || succeeded(fill_draft(&drafts[i], report), &drafts[i]);
    for (size_t i = 0; fine && i < count; i++)
        fine = !drafts[i].temporary ||
               succeeded(rename(drafts[i].temporary, drafts[i].path) == 0, &drafts[i]);
    handle_ending_signals(SIG_DFL);
    if (fine)
        keep_made();
    close_drafts(drafts, count);
    return fine;
}
