/* The parts of perf.data that the perf tool defines, not the kernel. */
#ifndef LIBDECODE_PERF_FORMAT_H
#define LIBDECODE_PERF_FORMAT_H

#include "libdecode/perf/record.h"

#define PERF_MAGIC "PERFILE2"
#define PERF_MAGIC_SIZE 8
#define PERF_ALIGNMENT 8
#define PERF_NONE UINT32_MAX /* for a CPU or a thread */

/* In pipe mode the header ends after `size`, and records carry all the rest. In file mode a section
 * for each feature follows the data. */
struct perf_header {
    char magic[PERF_MAGIC_SIZE];
    uint64_t size, attr_size;
    struct perf_section attrs, data, event_types;
    uint64_t features[4];
};
#define PERF_PIPE_HEADER_SIZE 16

enum perf_feature {
    PERF_FEATURE_BUILD_ID = 2,
    PERF_FEATURE_OS_RELEASE = 4,
    PERF_FEATURE_ARCH = 6,
    PERF_FEATURE_CPUID = 9,
    PERF_FEATURE_AUXTRACE = 18,
};

/* What `ptedge record` gives as the CPU of the emulated source. */
#define PERF_EMULATED_CPUID "ptedge-emulator"

/* perf's name for the vdso at an address. */
static inline const char *perf_vdso_name(uint64_t address)
{
    return address > UINT32_MAX ? "[vdso]" : "[vdso32]";
}

enum perf_tool_record {
    PERF_TOOL_ATTR = 64,
    PERF_TOOL_TRACING_DATA = 66,
    PERF_TOOL_BUILD_ID = 67,
    PERF_TOOL_AUXTRACE_INFO = 70,
    PERF_TOOL_AUXTRACE = 71,
    PERF_TOOL_FEATURE = 80,
    PERF_TOOL_COMPRESSED = 81,
    PERF_TOOL_COMPRESSED2 = 83,
};

/* A path follows. */
struct perf_build_id_record {
    struct perf_event_header header;
    uint32_t pid;
    uint8_t id[PERF_BUILD_ID_MAX], size, unused[3];
};
#define PERF_BUILD_ID_HAS_SIZE (1 << 15) /* in `misc` */

/* The trace follows, outside the size in the header. `size` includes padding; `offset` does not. */
struct perf_auxtrace_record {
    struct perf_event_header header;
    uint64_t size, offset, reference;
    uint32_t index, tid, cpu, unused;
};

/* Generated code, or a patch of a file's. `ptedge record` writes it as a PERF_RECORD_TEXT_POKE from
 * user space, which the kernel never does and perf passes over. In place of the old bytes come the
 * process, the module's identity, the code's offset in it, and its name. The new bytes follow
 * those. */
struct perf_code_record {
    struct perf_event_header header;
    uint64_t address;
    uint16_t place_size, size;
    uint32_t pid;
    uint64_t identity, offset;
};
#define PERF_CODE_PLACE offsetof(struct perf_code_record, pid)

#define PERF_AUXTRACE_INTEL_PT 1

/* Old versions of perf write only the first fields. Each `_bit` is a mask of the event's config.
 * The text of the address filters follows. */
struct perf_pt_info {
    struct perf_event_header header;
    uint32_t type, unused;
    uint64_t pmu_type, time_shift, time_multiplier, time_zero, has_time_zero;
    uint64_t tsc_bit, no_return_compression_bit, switch_records, snapshot, per_cpu;
    uint64_t mtc_bit, mtc_frequency_bits, cpuid_15_ebx, cpuid_15_eax, cyc_bit;
    uint64_t nominal_frequency, filter_size;
};

/* Bits of the intel_pt event's config. */
#define PERF_PT_EXPLICIT (1 << 0) /* PERF_PT_BRANCH counts; without this, branches are traced */
#define PERF_PT_TSC (1 << 10)
#define PERF_PT_NO_RETURN_COMPRESSION (1 << 11)
#define PERF_PT_BRANCH (1 << 13)

#endif
