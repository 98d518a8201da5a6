/* What writer.c shares with real_speed_test.c. */
#ifndef TESTS_HARNESS_HARDWARE_WRITER_H
#define TESTS_HARNESS_HARDWARE_WRITER_H

#include <stdint.h>

#define WRITER_RING_SIZE ((uint64_t)1 << 20)

struct writer_memory {
    uint64_t ring[WRITER_RING_SIZE / 8]; /* each word holds its own offset in the whole trace */
    _Atomic uint64_t tail;
    uint64_t head;
};

/* The writer publishes a slice by taking this name, for which the real kernel makes a record and
 * wakes the reader: '#', '!' if the ring was full or else ' ', and the new head. */
#define WRITER_NAME "#%c%llx"

#endif
