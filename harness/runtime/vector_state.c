#include "harness/runtime/vector_state.h"

#include "harness/runtime/kernel.h"

#include <cpuid.h>
#include <signal.h>

#define VECTOR_FEATURES 0x800e7u /* x87, SSE, AVX, AVX-512 and APX */
#define KEY_RIGHTS (1u << 9)
#define TILE_SHAPES (1u << 17)
#define TILE_DATA (1u << 18)
#define LEGACY_FEATURES 3u
#define SOFTWARE_BYTES_AT 464
#define DEFAULT_MXCSR 0x1f80

struct xsave_area {
    struct _fpstate legacy;
    uint64_t header[8];
};

uint32_t vector_state_size;
static uint32_t features;
static uint32_t first_key_rights; /* which the kernel also gives each signal handler */

static void choose_features(uint32_t wanted)
{
    uint32_t size, offset, unused, end = sizeof(struct xsave_area);
    __asm__("xgetbv" : "=a"(features), "=d"(unused) : "c"(0));
    features &= wanted;
    for (unsigned feature = 2; features >> feature; feature++) {
        if (features >> feature & 1) {
            __cpuid_count(0xd, feature, size, offset, unused, unused);
            end = MAX(end, offset + size);
        }
    }
    vector_state_size = end + (uint32_t)FP_XSTATE_MAGIC2_SIZE;
}

/* Tile data would make each frame 8 KiB larger, and too large for many a signal stack. */
void vector_state_open(void)
{
    choose_features(VECTOR_FEATURES | KEY_RIGHTS | TILE_SHAPES);
    if (features & KEY_RIGHTS)
        __asm__ volatile("rdpkru" : "=a"(first_key_rights) : "c"(0) : "rdx");
}

bool vector_state_add_tiles(void)
{
    uint32_t earlier = features;
    choose_features(features | TILE_DATA);
    return features != earlier;
}

static void set_key_rights(uint32_t rights)
{
    if (features & KEY_RIGHTS)
        __asm__ volatile("wrpkru" : : "a"(rights), "c"(0), "d"(0) : "memory");
}

void vector_state_open_keys(void)
{
    set_key_rights(0);
}

void vector_state_save(uint8_t *state)
{
    struct xsave_area *area = (struct xsave_area *)state;
    uint32_t size = vector_state_size - (uint32_t)FP_XSTATE_MAGIC2_SIZE, magic = FP_XSTATE_MAGIC2;
    struct _fpx_sw_bytes software = {.magic1 = FP_XSTATE_MAGIC1,
                                     .extended_size = vector_state_size,
                                     .xstate_bv = features,
                                     .xstate_size = size};
    memset(area->header, 0, sizeof area->header);
    __asm__ volatile("xsave64 (%0)" : : "r"(state), "a"(features), "d"(0) : "memory");
    area->header[0] |= LEGACY_FEATURES; /* so that a handler's edits to these count */
    __builtin_memcpy(state + SOFTWARE_BYTES_AT, &software, sizeof software);
    __builtin_memcpy(state + size, &magic, sizeof magic);
}

static void restore(const void *state)
{
    __asm__ volatile("xrstor64 (%0)" : : "r"(state), "a"(features), "d"(0) : "memory");
}

void vector_state_load(uint8_t *state)
{
    struct xsave_area *area = (struct xsave_area *)state;
    area->header[0] &= features;
    for (size_t i = 1; i < COUNT(area->header); i++)
        area->header[i] = 0;
    area->legacy.mxcsr &= 0xffff;
    restore(state);
}

void vector_state_reset(void)
{
    static const _Alignas(64) struct {
        struct xsave_area area;
        uint8_t extended[LARGEST_VECTOR_STATE]; /* XRSTOR may touch it */
    } initial = {.area.legacy.mxcsr = DEFAULT_MXCSR};
    restore(&initial);
    set_key_rights(first_key_rights);
}
