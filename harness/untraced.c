/* A source with no packets: the program runs on the CPU of any machine, with the preloaded agent.
 */
#include "harness/source.h"

static bool start(struct source *source, enum source_start how, pid_t group, struct error *error)
{
    (void)source, (void)how, (void)group, (void)error;
    return true;
}

static void drain(struct source *source, bool all)
{
    (void)source, (void)all;
}

static void do_nothing(struct source *source)
{
    (void)source;
}

static const struct launcher *launcher_for(const struct program *program,
                                           const struct target_options *options, struct error *why)
{
    (void)program, (void)options, (void)why;
    return &preload_launcher;
}

static struct source *open_source(const struct source_setup *setup, struct error *error)
{
    (void)setup, (void)error;
    static const struct source_ops ops = {
        .start = start, .drain = drain, .stop = do_nothing, .close = do_nothing};
    static struct source source = {.ops = &ops, .fd = -1};
    return &source;
}

const struct source_type untraced_source = {
    .name = "untraced", .launcher_for = launcher_for, .open = open_source};
