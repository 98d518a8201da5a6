#include "fuzz/target.h"

struct ptedge_config choose_config(struct dice *dice, uint64_t address)
{
    struct ptedge_config config = {.errata = dice_below(dice, 256)};

    config.errata |= dice_below(dice, 4) << 8;
    config.cpuid_15_eax = dice_below(dice, 256);
    config.cpuid_15_ebx = dice_below(dice, 256);
    config.mtc_frequency = (uint8_t)dice_below(dice, 256);
    config.nominal_frequency = (uint8_t)dice_below(dice, 256);
    uint32_t flags = dice_below(dice, 4);
    config.no_return_compression = flags & 1;
    config.keep_calibration = flags >> 1 & 1;
    config.filters[0].kind = dice_below(dice, 3);
    config.filters[0].first = address + dice_below(dice, 256);
    config.filters[0].last = address + dice_below(dice, 256);
    return config;
}
