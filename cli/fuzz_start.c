#include "cli/fuzz_start.h"

#include "base/whole_file.h"
#include "cli/remembered.h"
#include "feedback/afl/instance.h"

#include <err.h>
#include <errno.h>
#include <fts.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static int compare_names(const FTSENT **one, const FTSENT **other)
{
    return strcmp((*one)->fts_name, (*other)->fts_name);
}

static bool read_first(const char *folder, input_buffer *buffer, struct target_input *seed)
{
    FTS *tree = fts_open((char *[]){(char *)folder, NULL}, FTS_LOGICAL, compare_names);
    bool found = false;
    for (FTSENT *entry; tree && !found && (entry = fts_read(tree));) {
        if (entry->fts_level > 0 && entry->fts_name[0] == '.')
            fts_set(tree, entry, FTS_SKIP);
        else if (entry->fts_info == FTS_F)
            found =
                input_read_file(entry->fts_path, buffer, seed, &(struct error){0}) && seed->size;
    }
    if (tree)
        fts_close(tree);
    return found;
}

struct target_input fuzz_read_seed(const struct campaign *campaign, input_buffer *buffer)
{
    struct target_input seed;
    bool found = (campaign->seeds && read_first(campaign->seeds, buffer, &seed)) ||
                 read_first(instance_path(campaign, 0, "/queue").text, buffer, &seed) ||
                 read_first(instance_path(campaign, 0, "/_resume").text, buffer, &seed);
    return found ? seed : (struct target_input){0};
}

static bool write_start_file(const char *output, const struct target_input *seed,
                             char path[PATH_MAX])
{
    struct whole_file file;
    snprintf(path, PATH_MAX, "%s/" START_INPUT_FILE, output);
    unlink(path);
    if (!whole_file_open(&file, path))
        return false;
    fwrite(seed->data, 1, seed->size, file.stream);
    return whole_file_commit(&file);
}

bool fuzz_fill_folder(struct fuzz_options *options, const struct target_input *seed,
                      char start_file[PATH_MAX])
{
    struct target_options *target = &options->runner.target;
    const char *output = options->campaign.output;
    struct error error;

    if (mkdir(output, 0700) != 0 && errno != EEXIST) {
        warn("cannot make %s", output);
        return false;
    }
    if (!stored_command_write(&options->command, output, &error)) {
        warnx("%s", error.text);
        return false;
    }
    if (target->start_file || target->library || !(target->entry || target->function) ||
        !seed->size)
        return true;
    target->start_file = start_file;
    if (write_start_file(output, seed, start_file))
        return true;
    warn("cannot write %s", start_file);
    return false;
}
