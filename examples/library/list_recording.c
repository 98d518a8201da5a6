/* The flow of a perf.data: prints the blocks of each thread or CPU, through switches of process. */
#include "example.h"

static ptedge_image *image_at(ptedge_recording *recording, uint64_t offset)
{
    ptedge_image *image;

    check(ptedge_recording_image(recording, offset, &image), "finding the code");
    return image;
}

static void list_part(ptedge_recording *recording, const struct ptedge_part *part)
{
    ptedge_image *image = image_at(recording, 0);
    const struct ptedge_config *config = &ptedge_recording_info(recording)->config;
    ptedge_flow *flow = allocated(ptedge_flow_new(image, config, 0, 64 << 20));
    struct ptedge_item item;

    ptedge_flow_set_trace(flow, part->bytes, part->size);
    enum ptedge_status status =
        part->starts_at_packet ? PTEDGE_OK : ptedge_flow_sync(flow, PTEDGE_SYNC_FORWARD, 0);
    for (; status != PTEDGE_END; status = ptedge_flow_sync(flow, PTEDGE_SYNC_FORWARD, 0)) {
        while (status == PTEDGE_OK && (status = ptedge_flow_next(flow, &item)) == PTEDGE_OK) {
            const struct ptedge_location *start = &item.block.start;
            if (item.type == PTEDGE_ITEM_BLOCK)
                printf("%s+%" PRIx64 ", count %u\n", start->module ? start->module->path : "",
                       start->offset, item.block.count);
            ptedge_image *next = image_at(recording, ptedge_flow_state(flow).offset);
            if (next != image)
                ptedge_flow_set_image(flow, image = next);
        }
        if (status == PTEDGE_END)
            break;
        warnx("%s", ptedge_status_text(status));
    }
    ptedge_flow_free(flow);
}

int main(int argc, char **argv)
{
    if (argc != 2)
        errx(2, "usage: list_recording PERF.DATA");
    ptedge_image *image = allocated(ptedge_image_new());
    struct ptedge_recording_options options = {.message = print_message};
    ptedge_recording *recording;
    check(ptedge_recording_open(argv[1], image, &options, &recording), argv[1]);

    const struct ptedge_part *part;
    for (enum ptedge_status status;
         (status = ptedge_recording_next(recording, &part)) != PTEDGE_END;) {
        check(status, argv[1]);
        if (part->cpu != PTEDGE_NO_ID)
            printf("cpu %" PRIu32 "\n", part->cpu);
        else if (part->tid != PTEDGE_NO_ID)
            printf("thread %" PRIu32 "\n", part->tid);
        list_part(recording, part);
    }
    ptedge_recording_close(recording);
    ptedge_image_free(image);
    return EXIT_SUCCESS;
}
