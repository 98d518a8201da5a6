#include "tests/libdecode/flow/words.h"

#include <err.h>
#include <stdlib.h>
#include <string.h>

#define MOST_NUMBERS 5

struct word {
    char name[8];
    bool fup_follows;
    const char *text; /* of the arguments */
    uint64_t numbers[MOST_NUMBERS];
    unsigned count;
};

static const struct {
    const char *name;
    struct ptedge_packet packet;
} templates[] = {
    {"pad", {.type = PTEDGE_PACKET_PAD}},
    {"psb", {.type = PTEDGE_PACKET_PSB}},
    {"psbend", {.type = PTEDGE_PACKET_PSBEND}},
    {"ovf", {.type = PTEDGE_PACKET_OVF}},
    {"stop", {.type = PTEDGE_PACKET_STOP}},
    {"tnt", {.type = PTEDGE_PACKET_TNT8}},
    {"tip", {.type = PTEDGE_PACKET_TIP}},
    {"pge", {.type = PTEDGE_PACKET_TIP_PGE}},
    {"pgd", {.type = PTEDGE_PACKET_TIP_PGD}},
    {"fup", {.type = PTEDGE_PACKET_FUP}},
    {"mode16", {.type = PTEDGE_PACKET_MODE_EXEC}},
    {"mode32", {.type = PTEDGE_PACKET_MODE_EXEC, .exec.cs_d = true}},
    {"mode64", {.type = PTEDGE_PACKET_MODE_EXEC, .exec.cs_l = true}},
    {"commit", {.type = PTEDGE_PACKET_MODE_TSX}},
    {"begin", {.type = PTEDGE_PACKET_MODE_TSX, .tsx.in_transaction = true}},
    {"abort", {.type = PTEDGE_PACKET_MODE_TSX, .tsx.aborted = true}},
    {"pip", {.type = PTEDGE_PACKET_PIP}},
    {"vmcs", {.type = PTEDGE_PACKET_VMCS}},
    {"tsc", {.type = PTEDGE_PACKET_TSC}},
    {"tma", {.type = PTEDGE_PACKET_TMA}},
    {"mtc", {.type = PTEDGE_PACKET_MTC}},
    {"cyc", {.type = PTEDGE_PACKET_CYC}},
    {"cbr", {.type = PTEDGE_PACKET_CBR}},
    {"mnt", {.type = PTEDGE_PACKET_MNT}},
    {"ptw", {.type = PTEDGE_PACKET_PTW}},
    {"exstop", {.type = PTEDGE_PACKET_EXSTOP}},
    {"mwait", {.type = PTEDGE_PACKET_MWAIT}},
    {"pwre", {.type = PTEDGE_PACKET_PWRE}},
    {"pwrx", {.type = PTEDGE_PACKET_PWRX}},
    {"cfe", {.type = PTEDGE_PACKET_CFE}},
    {"evd", {.type = PTEDGE_PACKET_EVD}},
    {"trig", {.type = PTEDGE_PACKET_TRIG}},
    {"bbp", {.type = PTEDGE_PACKET_BBP, .bbp.item_bytes = 4}},
    {"bip", {.type = PTEDGE_PACKET_BIP, .bip.bytes = 4}},
    {"bep", {.type = PTEDGE_PACKET_BEP}},
};

static struct word parse_word(const char *text)
{
    size_t length = strcspn(text, "+: ");
    struct word word = {.fup_follows = text[length] == '+'};

    memcpy(word.name, text, length < sizeof word.name ? length : sizeof word.name - 1);
    word.text = text += length + word.fup_follows;
    for (char *end; *text == ':' && word.count < MOST_NUMBERS; text = end)
        word.numbers[word.count++] = strtoull(text + 1, &end, 16);
    return word;
}

static void fill_outcomes(const char *letters, struct ptedge_packet *packet)
{
    for (; *letters == 'Y' || *letters == 'N'; letters++, packet->tnt.count++)
        packet->tnt.bits = packet->tnt.bits << 1 | (*letters == 'Y');
    if (packet->tnt.count > 6)
        packet->type = PTEDGE_PACKET_TNT64;
}

static void fill_payload(const struct word *word, struct ptedge_packet *packet)
{
    uint64_t first = word->numbers[0], second = word->numbers[1];

    switch (packet->type) {
    case PTEDGE_PACKET_TNT8:
        fill_outcomes(word->text + 1, packet);
        break;
    case PTEDGE_PACKET_TIP:
    case PTEDGE_PACKET_TIP_PGE:
    case PTEDGE_PACKET_TIP_PGD:
    case PTEDGE_PACKET_FUP:
        packet->ip.bits = first;
        packet->ip.form = word->count ? PTEDGE_IP_SIGNED_48 : PTEDGE_IP_SUPPRESSED;
        break;
    case PTEDGE_PACKET_MODE_EXEC:
        packet->exec.interrupts = first;
        break;
    case PTEDGE_PACKET_MODE_TSX:
    case PTEDGE_PACKET_BBP:
        break;
    case PTEDGE_PACKET_PIP:
        packet->pip.cr3 = first;
        packet->pip.non_root = second;
        break;
    case PTEDGE_PACKET_TMA:
        packet->tma.ctc = (uint16_t)first;
        packet->tma.fast_counter = (uint16_t)second;
        break;
    case PTEDGE_PACKET_PTW:
        packet->ptw.payload = first;
        packet->ptw.bytes = second ? (uint8_t)second : 4;
        packet->ptw.ip = word->fup_follows;
        break;
    case PTEDGE_PACKET_EXSTOP:
    case PTEDGE_PACKET_BEP:
        packet->exstop.ip = word->fup_follows;
        break;
    case PTEDGE_PACKET_MWAIT:
        packet->mwait.hints = (uint32_t)first;
        packet->mwait.extensions = (uint32_t)second;
        break;
    case PTEDGE_PACKET_PWRE:
        packet->pwre.state = (uint8_t)first;
        packet->pwre.sub_state = (uint8_t)second;
        packet->pwre.hardware = word->numbers[2];
        break;
    case PTEDGE_PACKET_PWRX:
        packet->pwrx.last = (uint8_t)first;
        packet->pwrx.deepest = (uint8_t)second;
        packet->pwrx.interrupt = word->numbers[2];
        packet->pwrx.store = word->numbers[3];
        packet->pwrx.autonomous = word->numbers[4];
        break;
    case PTEDGE_PACKET_CFE:
        packet->cfe.type = (uint8_t)first;
        packet->cfe.vector = (uint8_t)second;
        packet->cfe.ip = word->fup_follows;
        break;
    case PTEDGE_PACKET_EVD:
        packet->evd.type = (uint8_t)first;
        packet->evd.payload = second;
        break;
    case PTEDGE_PACKET_TRIG:
        packet->trig.vector = (uint8_t)first;
        packet->trig.count = (uint16_t)second;
        packet->trig.has_count = word->count > 1;
        packet->trig.ip = word->fup_follows;
        break;
    case PTEDGE_PACKET_BIP:
        packet->bip.payload = first;
        break;
    default:
        packet->value = first;
    }
}

static size_t encode_word(const struct word *word, uint8_t out[PTEDGE_PACKET_MAX_SIZE])
{
    if (strcmp(word->name, "byte") == 0) {
        out[0] = (uint8_t)word->numbers[0];
        return 1;
    }
    for (size_t i = 0; i < sizeof templates / sizeof *templates; i++) {
        if (strcmp(word->name, templates[i].name) == 0) {
            struct ptedge_packet packet = templates[i].packet;
            fill_payload(word, &packet);
            return ptedge_packet_encode(&packet, out);
        }
    }
    return 0;
}

static void append(struct bytes *bytes, const uint8_t *more, size_t size)
{
    uint8_t *items = realloc(bytes->items, bytes->size + size);

    if (!items)
        errx(EXIT_FAILURE, "out of memory");
    memcpy(items + bytes->size, more, size);
    *bytes = (struct bytes){items, bytes->size + size};
}

struct bytes encode_words(const char *words)
{
    struct bytes trace = {0};

    for (; *(words += strspn(words, " ")); words += strcspn(words, " ")) {
        struct word word = parse_word(words);
        uint8_t packet[PTEDGE_PACKET_MAX_SIZE];
        size_t size = encode_word(&word, packet);
        if (!size)
            errx(EXIT_FAILURE, "no packet: %s", words);
        append(&trace, packet, size);
    }
    return trace;
}

struct bytes parse_hex(const char *text)
{
    struct bytes code = {0};

    for (char *end; *(text += strspn(text, " ")); text = end) {
        uint8_t byte = (uint8_t)strtoul(text, &end, 16);
        if (end == text)
            errx(EXIT_FAILURE, "no byte: %s", text);
        append(&code, &byte, 1);
    }
    return code;
}
