/* Code and traces written as hex, and edges read as text. */
#ifndef TESTS_COVERAGE_FIXTURE_H
#define TESTS_COVERAGE_FIXTURE_H

#include "libdecode/coverage/decoder.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

#define CODE_ADDRESS 0x1000
#define PSB " 02 82 02 82 02 82 02 82 02 82 02 82 02 82 02 82 "
#define ENABLE " 99 01 71 00 10 00 00 00 00 " /* in 64-bit mode, at CODE_ADDRESS */
#define HEAD PSB "02 23" ENABLE
/* jnz 1003; nop; jmp rax; int3; jz 1009; nop; syscall */
#define PROGRAM "75 01 90 ff e0 cc 74 01 90 0f 05"

struct bytes {
    uint8_t items[1 << 16];
    size_t count;
};

void append_hex(struct bytes *bytes, const char *hex);

/* An image with this code at CODE_ADDRESS. */
ptedge_image *image_of(const char *hex);

void feed_hex(ptedge_coverage *coverage, unsigned stream, const char *hex);

/* The edges in order, as "1000>1003 1003>1006*2". Valid until the next call. */
const char *edges_of(ptedge_coverage *coverage);

#endif
