#include "cli/outputs.h"

#include "base/whole_file.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

struct open_output {
    char path[PATH_MAX];
    size_t made_from;       /* the folders of `path` that end here or later are new; 0 for none */
    struct whole_file file; /* stays closed for a device or a pipe, which is written in place */
};

/* Global for the sake of the signal handler. */
static struct open_output opened[MOST_OUTPUTS];

bool output_is_standard(const struct output *output)
{
    return output->path && !output->leaf &&
           (strcmp(output->path, "-") == 0 || strcmp(output->path, "/dev/stdout") == 0);
}

bool output_file(const struct output *output, char path[PATH_MAX])
{
    bool needs_slash = output->leaf && output->path[strlen(output->path) - 1] != '/';
    errno = ENAMETOOLONG;
    return snprintf(path, PATH_MAX, "%s%s%s", output->path, needs_slash ? "/" : "",
                    output->leaf ? output->leaf : "") < PATH_MAX;
}

static bool make_folders(struct open_output *open)
{
    for (char *slash = open->path; (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        bool made = mkdir(open->path, 0777) == 0;
        *slash = '/';
        if (!made && errno != EEXIST)
            return false;
        if (made && !open->made_from)
            open->made_from = (size_t)(slash - open->path);
    }
    return true;
}

/* Only calls that are safe in a signal handler. */
static void remove_drafts(void)
{
    for (size_t i = 0; i < MOST_OUTPUTS; i++)
        if (opened[i].file.stream)
            unlink(opened[i].file.draft);
    for (struct open_output *open = opened; open < opened + MOST_OUTPUTS; open++) {
        for (char *slash;
             open->made_from && (slash = strrchr(open->path + open->made_from, '/'));) {
            *slash = '\0';
            rmdir(open->path);
        }
    }
}

static void remove_drafts_and_die(int signal_number)
{
    remove_drafts();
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

static bool cannot_write(const struct open_output *open, struct error *error)
{
    return error_set(error, "cannot write %s: %s", open->path, strerror(errno));
}

/* As in `--drcov one.data two.data`, where an option was taken for a switch. */
static bool holds_program_or_trace(const char *path)
{
    static const char *const starts[] = {"\177ELF", "PERFILE2", "\x02\x82\x02\x82"};
    char head[8] = {0};
    FILE *file = fopen(path, "re");
    bool found = false;
    if (!file)
        return false;
    size_t size = fread(head, 1, sizeof head, file);
    fclose(file);
    for (size_t i = 0; size && i < sizeof starts / sizeof *starts; i++)
        found |= strncmp(head, starts[i], strlen(starts[i])) == 0;
    return found;
}

/* A file that does not exist yet is told by its draft, which lies in the same folder. */
static bool is_same_file(const struct whole_file *one, const struct whole_file *other)
{
    char beside[2 * PATH_MAX];
    snprintf(beside, sizeof beside, "%.*s%s", (int)(basename(one->path) - one->path), one->path,
             basename(other->draft));
    return one->stream && other->stream &&
           strcmp(basename(one->path), basename(other->path)) == 0 && access(beside, F_OK) == 0;
}

static bool open_output(const struct output *output, struct open_output *open, struct error *error)
{
    if (!output_file(output, open->path) || (output->leaf && !make_folders(open)))
        return cannot_write(open, error);
    if (!output_is_standard(output) && !whole_file_open(&open->file, open->path) &&
        (errno != ESPIPE || access(open->path, W_OK) != 0))
        return cannot_write(open, error);
    if (open->file.stream && holds_program_or_trace(open->path))
        return error_set(error,
                         "%s is a program or a trace, and a report would destroy it; give the "
                         "output another name",
                         open->path);
    for (const struct open_output *other = opened; other < open; other++)
        if (strcmp(other->path, open->path) == 0 || is_same_file(&other->file, &open->file))
            return error_set(error, "two outputs would go to %s; give each a file", open->path);
    return true;
}

static bool fill(const struct output *output, size_t index, output_writer *write,
                 const void *subject, struct error *error)
{
    struct open_output *open = &opened[index];
    if (open->file.stream)
        return write(subject, index, open->file.stream, error) &&
               (whole_file_sync(&open->file) || cannot_write(open, error));
    FILE *out = output_is_standard(output) ? stdout : fopen(open->path, "we");
    if (!out)
        return cannot_write(open, error);
    bool fine = write(subject, index, out, error) &&
                ((fflush(out) == 0 && !ferror(out)) || cannot_write(open, error));
    if (out != stdout)
        fclose(out);
    return fine;
}

bool outputs_write(const struct output *outputs, size_t count, output_writer *write,
                   const void *subject, struct error *error)
{
    bool fine = true;
    memset(opened, 0, sizeof opened);
    if (write)
        signal(SIGXFSZ, SIG_IGN);
    handle_ending_signals(remove_drafts_and_die);
    for (size_t i = 0; fine && i < count; i++)
        fine = !outputs[i].path || open_output(&outputs[i], &opened[i], error);
    for (size_t i = 0; write && fine && i < count; i++)
        fine = !outputs[i].path || fill(&outputs[i], i, write, subject, error);
    for (size_t i = 0; write && fine && i < count; i++)
        fine = !opened[i].file.stream || whole_file_commit(&opened[i].file) ||
               cannot_write(&opened[i], error);
    if (!write || !fine)
        remove_drafts();
    for (size_t i = 0; i < count; i++)
        whole_file_discard(&opened[i].file);
    handle_ending_signals(SIG_DFL);
    return fine;
}

bool outputs_check(const struct output *outputs, size_t count, struct error *error)
{
    return outputs_write(outputs, count, NULL, NULL, error);
}
