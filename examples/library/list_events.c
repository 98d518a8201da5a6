/* The event iterator: prints what a decoder with its own disassembler would ask of a trace. */
#include "example.h"

static void print_event(const struct ptedge_event *event)
{
    switch (event->type) {
    case PTEDGE_EVENT_TNT:
        for (unsigned i = event->tnt.count; i--;)
            puts(event->tnt.bits >> i & 1 ? "taken" : "not taken");
        break;
    case PTEDGE_EVENT_TIP:
    case PTEDGE_EVENT_ASYNC_BRANCH:
        printf("branch to %" PRIx64 "\n", event->to);
        break;
    case PTEDGE_EVENT_ENABLED:
        printf("on at %" PRIx64 ", time %" PRIu64 "\n", event->to, event->time.tsc);
        break;
    case PTEDGE_EVENT_DISABLED:
    case PTEDGE_EVENT_ASYNC_DISABLED:
        puts("off");
        break;
    default:
        break;
    }
}

int main(int argc, char **argv)
{
    struct ptedge_event event;
    size_t size;

    if (argc != 2)
        errx(2, "usage: list_events TRACE");
    const void *trace = map_file(argv[1], &size);
    ptedge_events *events = allocated(ptedge_events_new(trace, size, NULL, 0));

    enum ptedge_status status = ptedge_events_sync(events, PTEDGE_SYNC_FORWARD, 0);
    while (status == PTEDGE_OK && (status = ptedge_events_next(events, &event)) == PTEDGE_OK)
        print_event(&event);
    if (status != PTEDGE_END)
        check(status, argv[1]);
    ptedge_events_free(events);
    return EXIT_SUCCESS;
}
