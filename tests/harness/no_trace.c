/* Stands in for the hardware source, so that the agent can be run natively on any machine. */
#include "harness/source.h"

static bool start(struct source *source, enum source_start how, struct error *error)
{
    (void)source, (void)how, (void)error;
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

bool hardware_source_available(struct error *why)
{
    (void)why;
    return true;
}

struct source *hardware_source_open(const struct source_setup *setup, struct error *error)
{
    (void)setup, (void)error;
    static const struct source_ops ops = {
        .start = start, .drain = drain, .stop = do_nothing, .close = do_nothing};
    static struct source source = {.ops = &ops, .fd = -1};
    return &source;
}
