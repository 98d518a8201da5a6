/* Which CPUs have which faults. The facts come from Intel's errata sheets (its specification
 * updates) and from libipt. */
#include "ptedge/config.h"

#include <string.h>

#define EVERY_CORE (PTEDGE_BDM70 | PTEDGE_SKD022)

static const struct {
    uint8_t family, models[16];
    uint32_t errata;
} generations[] = {
    /* Broadwell */
    {6, {0x3d, 0x47, 0x4f, 0x56}, PTEDGE_BDM70 | PTEDGE_BDM64},
    /* Skylake to Comet Lake */
    {6,
     {0x4e, 0x5e, 0x8e, 0x9e, 0xa5, 0xa6},
     EVERY_CORE | PTEDGE_SKD007 | PTEDGE_SKD010 | PTEDGE_SKL014 | PTEDGE_SKL168},
    /* Cannon Lake to Rocket Lake */
    {6, {0x66, 0x7d, 0x7e, 0x8c, 0x8d, 0xa7, 0xa8}, EVERY_CORE | PTEDGE_SKL014},
    /* The hybrid CPUs, from Alder Lake on */
    {6,
     {0x97, 0x9a, 0xaa, 0xac, 0xb5, 0xb7, 0xba, 0xbd, 0xbf, 0xc5, 0xc6, 0xcc, 0xd5},
     EVERY_CORE | PTEDGE_APL11},
    {0x12, {0x01, 0x03}, EVERY_CORE | PTEDGE_APL11},
    /* Skylake and Ice Lake servers */
    {6, {0x55, 0x6a, 0x6c}, EVERY_CORE | PTEDGE_SKL014 | PTEDGE_SKZ84},
    /* Servers from Sapphire Rapids on */
    {6, {0x8f, 0xad, 0xae, 0xcf}, EVERY_CORE | PTEDGE_SKZ84},
    {0x13, {0x01}, EVERY_CORE | PTEDGE_SKZ84},
    /* Goldmont, and the Atoms after it */
    {6, {0x5c, 0x5f}, PTEDGE_APL11 | PTEDGE_APL12},
    {6, {0x7a, 0x86, 0x96, 0x9c, 0xaf, 0xb6, 0xdd}, PTEDGE_APL11},
};

uint32_t ptedge_cpu_errata(unsigned family, unsigned model, unsigned stepping)
{
    (void)stepping; /* no erratum so far was fixed within a model */
    if (!model || model > UINT8_MAX)
        return 0;
    for (size_t i = 0; i < sizeof generations / sizeof *generations; i++)
        if (generations[i].family == family &&
            memchr(generations[i].models, (int)model, sizeof generations[i].models))
            return generations[i].errata;
    return 0;
}
