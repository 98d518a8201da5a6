/* usage: writer MEMORY <SIZE
 * Plays the CPU and the driver: while it runs, it writes to the ring at 1.5 GB/s, and never waits.
 */
#include "tests/harness/hardware/writer.h"

#include "base/clock.h"

#include <err.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

#define REGION (WRITER_RING_SIZE / 8)
#define BURST 4096
#define BURST_NS (BURST * 2 / 3)

static void publish(uint64_t head, bool full)
{
    char name[32];
    snprintf(name, sizeof name, WRITER_NAME, full ? '!' : ' ', (unsigned long long)head);
    prctl(PR_SET_NAME, name);
}

/* Time spent off the CPU earns no trace. */
static void write_burst(struct writer_memory *memory, uint64_t *due)
{
    uint64_t now, head = memory->head;
    while ((now = monotonic_ns()) < *due)
        continue;
    *due = (now > *due + BURST_NS ? now : *due) + BURST_NS;
    uint64_t *words = memory->ring + head % WRITER_RING_SIZE / 8;
    for (uint64_t i = 0; i < BURST / 8; i++)
        words[i] = head + 8 * i;
    memory->head = head + BURST;
}

int main(int argc, char **argv)
{
    char text[32] = "";
    struct writer_memory *memory = mmap(NULL, sizeof *memory, PROT_READ | PROT_WRITE,
                                        MAP_SHARED | MAP_POPULATE, open(argv[argc - 1], O_RDWR), 0);
    if (memory == MAP_FAILED || read(STDIN_FILENO, text, sizeof text - 1) < 0)
        err(EXIT_FAILURE, "%s", argv[argc - 1]);

    bool full = false;
    for (uint64_t due = 0, end = memory->head + strtoull(text, NULL, 10);
         memory->head < end && !full;) {
        write_burst(memory, &due);
        if (memory->head % REGION && memory->head < end)
            continue;
        full = memory->head - memory->tail > WRITER_RING_SIZE - REGION;
        publish(memory->head, full);
    }
    return EXIT_SUCCESS;
}
