#include "harness/target.h"

#define EACH_WITH(function)                                                                        \
    for (const struct target_sink *it = both, *last = it + 1; it <= last; it++)                    \
        if (it->function)

static bool open_both(void *both, ptedge_image *image, const struct ptedge_config *config)
{
    bool done = true;
    EACH_WITH(open) done &= it->open(it->context, image, config);
    return done;
}

static void begin(void *both)
{
    EACH_WITH(begin) it->begin(it->context);
}

static bool trace(void *both, const struct target_stream *stream, const void *bytes, size_t size)
{
    bool done = true;
    EACH_WITH(trace) done &= it->trace(it->context, stream, bytes, size);
    return done;
}

static void gap(void *both, const struct target_stream *stream)
{
    EACH_WITH(gap) it->gap(it->context, stream);
}

static void end(void *both)
{
    EACH_WITH(end) it->end(it->context);
}

static void map(void *both, const struct target_mapping *mapping)
{
    EACH_WITH(mapping) it->mapping(it->context, mapping);
}

static void code_both(void *both, struct target_code *code)
{
    EACH_WITH(code) it->code(it->context, code);
}

static void fork_both(void *both, pid_t parent, pid_t child)
{
    EACH_WITH(fork) it->fork(it->context, parent, child);
}

static void exec_both(void *both, pid_t pid)
{
    EACH_WITH(exec) it->exec(it->context, pid);
}

struct target_sink target_tee_sink(struct target_sink both[2])
{
    return (struct target_sink){both, open_both, begin,     trace,     gap,
                                end,  map,       code_both, fork_both, exec_both};
}
