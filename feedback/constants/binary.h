/* An ELF file's code and data, by the addresses that it was linked for. */
#ifndef FEEDBACK_CONSTANTS_BINARY_H
#define FEEDBACK_CONSTANTS_BINARY_H

#include <libelf.h>
#include <stdbool.h>
#include <stdint.h>

#define BINARY_MAX_SEGMENTS 16

struct binary_range {
    const uint8_t *bytes;
    uint64_t address, size;
    bool executable, writable;
};

struct binary {
    Elf *elf;
    bool is_64_bit, position_independent;
    uint64_t offset_table; /* where 32-bit position-independent code finds data from; else 0 */
    struct binary_range segments[BINARY_MAX_SEGMENTS];
    unsigned segment_count;
};

/* Returns NULL if the file cannot be read as an ELF. */
struct binary *binary_open(const char *path);
void binary_close(struct binary *binary);

/* From `address` to the end of its segment. The size is 0 if the file holds nothing there. */
struct binary_range binary_at(const struct binary *binary, uint64_t address);

#endif
