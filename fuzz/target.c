#include "fuzz/target.h"

/* Some of its answers are too large. */
static size_t guess_packet_size(void *context, const uint8_t *bytes, size_t size)
{
    (void)context;
    return size > 1 ? bytes[1] * 2u : 1;
}

struct ptedge_config choose_config(struct dice *dice, uint64_t address)
{
    struct ptedge_config config = {.errata = dice_below(dice, 256)};

    config.errata |= dice_below(dice, 4) << 8;
    config.cpuid_15_eax = dice_below(dice, 256);
    config.cpuid_15_ebx = dice_below(dice, 256);
    config.mtc_frequency = (uint8_t)dice_below(dice, 256);
    config.nominal_frequency = (uint8_t)dice_below(dice, 256);
    uint32_t flags = dice_below(dice, 16);
    config.no_return_compression = flags & 1;
    config.keep_calibration = flags >> 1 & 1;
    config.no_deferred_tips = flags >> 2 & 1;
    config.unknown_packet = flags & 8 ? guess_packet_size : NULL;
    config.filters[0].kind = dice_below(dice, 3);
    config.filters[0].first = address + dice_below(dice, 256);
    config.filters[0].last = address + dice_below(dice, 256);
    return config;
}
