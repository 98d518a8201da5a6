/* The packet iterator: prints each packet's offset and size, and the outcomes that a TNT holds. */
#include "example.h"

int main(int argc, char **argv)
{
    struct ptedge_packet packet;
    size_t size;

    if (argc != 2)
        errx(2, "usage: list_packets TRACE");
    const void *trace = map_file(argv[1], &size);
    ptedge_packets *packets = allocated(ptedge_packets_new(trace, size, NULL));

    enum ptedge_status status = ptedge_packets_sync(packets, PTEDGE_SYNC_FORWARD, 0);
    while (status == PTEDGE_OK && (status = ptedge_packets_next(packets, &packet)) == PTEDGE_OK) {
        printf("%" PRIx64 ": size %d", ptedge_packets_offset(packets) - packet.size, packet.size);
        if (packet.type == PTEDGE_PACKET_TNT8 || packet.type == PTEDGE_PACKET_TNT64)
            printf(", %d of %d taken", __builtin_popcountll(packet.tnt.bits), packet.tnt.count);
        putchar('\n');
    }
    if (status != PTEDGE_END)
        check(status, argv[1]);
    ptedge_packets_free(packets);
    return EXIT_SUCCESS;
}
