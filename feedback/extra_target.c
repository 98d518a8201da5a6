#include "feedback/extra_target.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

struct extra_target extra_target_like(const struct runner_options *first)
{
    struct extra_target extra = {.options = first->target, .input_file = first->input_file};

    extra.options.pass_input = extra.options.end_after_crash = true;
    extra.options.show_output = false;
    return extra;
}

bool extra_target_open(struct extra_target *extra, struct error *error)
{
    return extra->target || (extra->target = target_open(&extra->options, &extra->sink, error));
}

static bool write_input(const char *path, const struct target_input *input, struct error *error)
{
    FILE *file = fopen(path, "we");
    bool written = file && (!input->size || fwrite(input->data, input->size, 1, file) == 1);

    return (file && fclose(file) == 0 && written) ||
           error_set(error, "cannot write %s: %s", path, strerror(errno));
}

bool extra_target_run(struct extra_target *extra, const struct target_input *input,
                      unsigned timeout_ms, struct target_result *result, struct error *error)
{
    if (!extra_target_open(extra, error))
        return false;
    target_set_timeout(extra->target, timeout_ms);
    input_backup_save(&extra->backup, extra->input_file);
    return (!extra->input_file || write_input(extra->input_file, input, error)) &&
           target_run(extra->target, input, result, error) &&
           input_backup_restore(&extra->backup, error);
}

void extra_target_close(struct extra_target *extra)
{
    target_close(extra->target);
    input_backup_free(&extra->backup);
    extra->target = NULL;
}
