/* How a trace was recorded. */
#ifndef PTEDGE_CONFIG_H
#define PTEDGE_CONFIG_H

#include "status.h"

#include <stddef.h>

/* Processor faults to work around, by Intel's names. */
enum ptedge_erratum {
    PTEDGE_BDM70 = 1 << 0,  /* a PSB+ holds a FUP although tracing is off */
    PTEDGE_BDM64 = 1 << 1,  /* a TSX abort gives the branch before it a wrong target */
    PTEDGE_SKD007 = 1 << 2, /* OVF replaces the tail of a CYC */
    PTEDGE_SKD010 = 1 << 3, /* no FUP follows OVF */
    PTEDGE_SKD022 = 1 << 4, /* a VM entry puts a stray FUP before TIP.PGD */
    PTEDGE_SKL014 = 1 << 5, /* a direct branch out of the filters gives TIP.PGD no IP */
    PTEDGE_SKL168 = 1 << 6, /* a CYC is lost before PSB */
    PTEDGE_SKZ84 = 1 << 7,  /* TSC scaling corrupts TMA and adds a byte to it */
    PTEDGE_APL11 = 1 << 8,  /* a stray TIP.PGD follows OVF */
    PTEDGE_APL12 = 1 << 9,  /* a stray FUP follows OVF while tracing is off */
};

enum ptedge_filter_kind {
    PTEDGE_FILTER_OFF,
    PTEDGE_FILTER_TRACE, /* only code in such ranges is traced */
    PTEDGE_FILTER_STOP,  /* tracing stops for good in this range */
};

/* One of the CPU's address filters. Both ends are inside the range. */
struct ptedge_filter {
    enum ptedge_filter_kind kind;
    uint64_t first, last;
};

#define PTEDGE_FILTERS 4

/* All zero is a valid configuration: an unknown CPU with no filters. */
struct ptedge_config {
    uint32_t errata;               /* of enum ptedge_erratum */
    uint32_t cpuid_15_eax;         /* TSC : crystal clock ratio, denominator */
    uint32_t cpuid_15_ebx;         /* ... and numerator */
    uint8_t mtc_frequency;         /* IA32_RTIT_CTL.MTCFreq */
    uint8_t nominal_frequency;     /* the highest non-turbo ratio */
    uint8_t no_return_compression; /* 1 if known to be off */
    uint8_t keep_calibration;      /* 1 to keep the cycle calibration across an overflow */
    uint8_t no_deferred_tips;      /* 1 if known never to occur; errors then cost less coverage */
    struct ptedge_filter filters[PTEDGE_FILTERS];
    /* Optional: the iterators ask this for the size of a packet with an unknown opcode, perhaps
     * more than once, and skip it. 0, or more than `size` or 255, leaves it an error. */
    size_t (*unknown_packet)(void *context, const uint8_t *bytes, size_t size);
    void *context;
    uint64_t reserved[6]; /* zero */
};

/* The errata of an Intel CPU. A model that we do not know has none. */
PTEDGE_API uint32_t ptedge_cpu_errata(unsigned family, unsigned model, unsigned stepping);

#endif
