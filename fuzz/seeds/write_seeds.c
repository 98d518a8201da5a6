/* usage: write_seeds FOLDER
 * Writes each target's seeds to FOLDER/TARGET. They are the same each time. */
#include "fuzz/flow_input.h"
#include "fuzz/generator/recording.h"
#include "fuzz/target.h"

#include <err.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>

#define SEEDS 48

static const char *folder;

/* Frees the seed. */
static void save(const char *target, struct trace seed)
{
    static unsigned number;
    char path[PATH_MAX];

    snprintf(path, sizeof path, "%s/%s", folder, target);
    mkdir(path, 0777);
    snprintf(path, sizeof path, "%s/%s/%u", folder, target, number++);
    FILE *out = fopen(path, "w");
    if (!out || fwrite(seed.bytes.items, seed.bytes.count, 1, out) != 1 || fclose(out) != 0)
        err(EXIT_FAILURE, "cannot write %s", path);
    ARRAY_FREE(seed.bytes);
}

static struct trace seed_of(const void *bytes, size_t size)
{
    struct trace seed = {0};

    trace_append(&seed, bytes, size);
    return seed;
}

static struct packing short_run(const struct sample *sample, struct dice *dice)
{
    struct execution execution = execution_generate(sample, 40, dice_fork(dice));
    struct packing packing = packing_generate(&execution, DIALECT_ANY, dice_fork(dice));

    execution_free(&execution);
    return packing;
}

/* As choose_config reads it: no errata in half of the seeds, and working clocks. */
static struct trace config_seed(struct dice *dice)
{
    uint8_t config[CONFIG_BYTES] = {0, 0, 2, 168, 3, 20};

    if (dice_one_in(dice, 2)) {
        config[0] = (uint8_t)dice_bits(dice);
        config[1] = (uint8_t)dice_bits(dice);
    }
    return seed_of(config, sizeof config);
}

static void save_traces(struct dice *dice)
{
    static struct sample sample;
    const struct area *area = sample.areas;

    do
        sample_generate(&sample, dice);
    while (sample.area_count > 1 || sample.count > 30);
    struct packing packing = short_run(&sample, dice);
    struct flow_header header = {area->address,
                                 (uint16_t)area->size,
                                 (uint16_t)area->seam,
                                 (uint8_t)dice_bits(dice),
                                 (uint8_t)dice_below(dice, CODE_AFTER_NOPS),
                                 (uint8_t)dice_bits(dice),
                                 (uint8_t)dice_bits(dice)};
    struct trace packets = config_seed(dice), flow = config_seed(dice);

    trace_append(&packets, packing.trace.bytes.items, packing.trace.bytes.count);
    save("packets", packets);
    trace_append(&flow, (const uint8_t *)&header, sizeof header);
    trace_append(&flow, area->bytes, area->size);
    trace_append(&flow, packing.trace.bytes.items, packing.trace.bytes.count);
    save("flow", flow);
    save("instructions", seed_of(area->bytes, area->size));
    if (dice_one_in(dice, 4))
        save("recovery", seed_of(area->bytes, area->size));
    packing_free(&packing);
}

static void save_files(struct dice *dice)
{
    static struct sample sample;
    const uint64_t pages[] = {0x2000, 0x1000, UINT64_MAX, 0x2000, 0xfffffffffffff000};

    recorded_sample(&sample);
    for (unsigned style = 0; style < 2 * RECORDING_STYLES; style++) {
        struct packing packing = short_run(&sample, dice);
        unsigned extra = style < RECORDING_STYLES ? 0
                         : style % 3              ? RECORDING_GENERATED
                                                  : RECORDING_SAMPLED;
        save("perf",
             recording_generate(&sample, &packing, "/sample", style % RECORDING_STYLES | extra));
        packing_free(&packing);
    }
    save("perf", recording_sideband(&sample, "/sample"));
    save("images", recorded_elf(&sample));
    save("images", seed_of(pages, sizeof pages));
    save("recovery", recorded_elf(&sample));
}

static void write_word(FILE *out, const uint8_t *bytes, size_t size)
{
    fputc('"', out);
    for (size_t i = 0; i < size; i++)
        fprintf(out, "\\x%02x", bytes[i]);
    fputs("\"\n", out);
}

static void write_packet(FILE *out, const struct ptedge_packet *packet)
{
    uint8_t bytes[PTEDGE_PACKET_MAX_SIZE];
    size_t size = ptedge_packet_encode(packet, bytes);

    if (size)
        write_word(out, bytes, size);
}

/* The packets and instructions that generated runs lack, for the fuzzer to insert. */
static void save_dictionary(void)
{
    /* VMPTRLD, VMLAUNCH, MOV to CR3, PTWRITE, IRET, UIRET, SYSCALL, a jump to itself */
    static const char *const instructions[] = {
        "\x0f\xc7\x30", "\x0f\x01\xc2",     "\x0f\x22\xd8", "\xf3\x0f\xae\xe0",
        "\xcf",         "\xf3\x0f\x01\xec", "\x0f\x05",     "\xeb\xfe"};
    char path[PATH_MAX];

    snprintf(path, sizeof path, "%s/flow.dict", folder);
    FILE *out = fopen(path, "w");
    if (!out)
        err(EXIT_FAILURE, "cannot write %s", path);
    for (size_t i = 0; i < COUNT_OF(instructions); i++)
        write_word(out, (const uint8_t *)instructions[i], strlen(instructions[i]));
    for (enum ptedge_packet_type type = 0; type < PTEDGE_PACKET_INVALID; type++)
        write_packet(out, &(struct ptedge_packet){.type = type});
    for (uint8_t i = 0; i < 32; i++)
        write_packet(out, PACKET(CFE, .cfe = {i / 2, 0, i % 2}));
    for (uint8_t i = 0; i < 4; i++) {
        write_packet(out, PACKET(EVD, .evd = {0, i}));
        write_packet(out, PACKET(TRIG, .trig = {.count = i, .has_count = true}));
        write_packet(out, PACKET(PTW, .ptw = {0, i < 2 ? 4 : 8, i % 2}));
        write_packet(out, PACKET(MODE_TSX, .tsx = {i / 2, i % 2}));
    }
    if (fclose(out) != 0)
        err(EXIT_FAILURE, "cannot write %s", path);
}

int main(int count, char **arguments)
{
    struct dice dice = {0};

    if (count != 2)
        errx(2, "usage: write_seeds FOLDER");
    folder = arguments[1];
    mkdir(folder, 0777);
    for (int i = 0; i < SEEDS; i++) {
        uint64_t choices[] = {dice_bits(&dice), dice_bits(&dice)};
        save("known_edges", seed_of(choices, sizeof choices));
        save("agreement", seed_of(choices, sizeof choices));
        save_traces(&dice);
    }
    save_files(&dice);
    save_dictionary();
    return 0;
}
