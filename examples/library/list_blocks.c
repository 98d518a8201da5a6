/* The flow iterator: prints the blocks that ran or, with -i, the instructions. */
#include "example.h"

#include <string.h>

static void print_item(const struct ptedge_item *item)
{
    if (item->type == PTEDGE_ITEM_BLOCK)
        printf("%" PRIx64 "-%" PRIx64 ", count %d\n", item->block.start.address, item->block.last,
               item->block.count);
    else if (item->type == PTEDGE_ITEM_INSTRUCTION)
        printf("%" PRIx64 "\n", item->instruction.location.address);
    else if (item->event.type == PTEDGE_EVENT_OVERFLOW)
        puts("overflow");
}

static void list(ptedge_image *image, const void *trace, size_t size, unsigned options)
{
    struct ptedge_config config = {.errata = ptedge_cpu_errata(6, 0x9e, 0)};
    ptedge_flow *flow = allocated(ptedge_flow_new(image, &config, options, 64 << 20));
    enum ptedge_status status;
    struct ptedge_item item;

    ptedge_flow_set_trace(flow, trace, size);
    while ((status = ptedge_flow_sync(flow, PTEDGE_SYNC_FORWARD, 0)) != PTEDGE_END) {
        while (status == PTEDGE_OK && (status = ptedge_flow_next(flow, &item)) == PTEDGE_OK)
            print_item(&item);
        if (status == PTEDGE_END)
            break;
        struct ptedge_flow_state fault = ptedge_flow_state(flow);
        warnx("offset %" PRIx64 ", address %" PRIx64 ": %s", fault.offset, fault.address,
              ptedge_status_text(status));
    }
    ptedge_flow_free(flow);
}

int main(int argc, char **argv)
{
    bool by_instruction = argc == 5 && strcmp(argv[4], "-i") == 0;
    size_t size;

    if (argc != 4 + by_instruction)
        errx(2, "usage: list_blocks TRACE CODE ADDRESS [-i]");
    const void *trace = map_file(argv[1], &size);
    ptedge_image *image = load_code(argv[2], argv[3]);

    list(image, trace, size, by_instruction ? PTEDGE_INSTRUCTIONS : 0);
    ptedge_image_free(image);
    return EXIT_SUCCESS;
}
