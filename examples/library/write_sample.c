/* The encoder: writes a loop that is loaded at 0x1000, and the trace of three rounds of it. */
#include "example.h"

static const uint8_t code[] = {
    0xb9, 0x03, 0x00, 0x00, 0x00, /* 1000 mov ecx, 3 */
    0xff, 0xc9,                   /* 1005 dec ecx */
    0x75, 0xfc,                   /* 1007 jnz 1005 */
    0x0f, 0x05,                   /* 1009 syscall */
};

static const struct ptedge_packet packets[] = {
    {.type = PTEDGE_PACKET_PSB},
    {.type = PTEDGE_PACKET_TSC, .value = 5000},
    {.type = PTEDGE_PACKET_PSBEND},
    {.type = PTEDGE_PACKET_MODE_EXEC, .exec.cs_l = true},
    {.type = PTEDGE_PACKET_TIP_PGE, .ip = {0x1000, PTEDGE_IP_SIGNED_48}},
    {.type = PTEDGE_PACKET_TNT8, .tnt = {.bits = 6, .count = 3}}, /* taken, taken, not taken */
    {.type = PTEDGE_PACKET_TIP_PGD, .ip.form = PTEDGE_IP_SUPPRESSED},
};

static void write_file(const char *path, const void *bytes, size_t size)
{
    FILE *file = fopen(path, "wb");

    if (!file || fwrite(bytes, 1, size, file) != size || fclose(file) != 0)
        err(EXIT_FAILURE, "%s", path);
}

int main(int argc, char **argv)
{
    enum {
        COUNT = sizeof packets / sizeof *packets
    };
    uint8_t trace[COUNT * PTEDGE_PACKET_MAX_SIZE];
    size_t size = 0;

    if (argc != 3)
        errx(2, "usage: write_sample TRACE CODE");
    for (size_t i = 0; i < COUNT; i++)
        size += ptedge_packet_encode(&packets[i], trace + size);
    write_file(argv[1], trace, size);
    write_file(argv[2], code, sizeof code);
    return EXIT_SUCCESS;
}
