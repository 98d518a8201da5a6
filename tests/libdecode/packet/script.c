/* usage: write_trace < SCRIPT > FILE */
#include "tests/libdecode/packet/script.h"

#include "ptedge.h"

#include <err.h>
#include <stdio.h>

void script_append_hex(byte_list *bytes, const char *hex)
{
    for (; hex[0] && hex[1] && ARRAY_RESERVE(*bytes, 1); hex += 2)
        bytes->items[bytes->count++] = (uint8_t)strtoul((char[]){hex[0], hex[1], 0}, NULL, 16);
}

static const struct {
    const char *name;
    enum ptedge_packet_type type;
} names[] = {
    {"psb", PTEDGE_PACKET_PSB},          {"psbend", PTEDGE_PACKET_PSBEND},
    {"pad", PTEDGE_PACKET_PAD},          {"ovf", PTEDGE_PACKET_OVF},
    {"mode64", PTEDGE_PACKET_MODE_EXEC}, {"tnt", PTEDGE_PACKET_TNT8},
    {"pge", PTEDGE_PACKET_TIP_PGE},      {"pgd", PTEDGE_PACKET_TIP_PGD},
    {"tip", PTEDGE_PACKET_TIP},          {"tip16", PTEDGE_PACKET_TIP},
    {"fup", PTEDGE_PACKET_FUP},          {"tsc", PTEDGE_PACKET_TSC},
    {"tma", PTEDGE_PACKET_TMA},          {"mtc", PTEDGE_PACKET_MTC},
    {"cyc", PTEDGE_PACKET_CYC},          {"cbr", PTEDGE_PACKET_CBR},
};

static struct ptedge_packet packet_of(const struct statement *statement,
                                      enum ptedge_packet_type type)
{
    struct ptedge_packet packet = {.type = type};
    uint64_t number = statement_number(statement, 1);

    if (type == PTEDGE_PACKET_TNT8) {
        for (const char *bit = statement->words[1]; *bit; bit++, packet.tnt.count++)
            packet.tnt.bits = packet.tnt.bits << 1 | (*bit == '!');
    } else if (type >= PTEDGE_PACKET_TIP && type <= PTEDGE_PACKET_FUP) {
        packet.ip.bits = number;
        if (*statement->words[1])
            packet.ip.form =
                statement_is(statement, "tip16") ? PTEDGE_IP_UPDATE_16 : PTEDGE_IP_SIGNED_48;
    } else if (type == PTEDGE_PACKET_MODE_EXEC) {
        packet.exec.cs_l = true;
    } else if (type == PTEDGE_PACKET_TMA) {
        packet.tma.ctc = (uint16_t)number;
        packet.tma.fast_counter = (uint16_t)statement_number(statement, 2);
    } else {
        packet.value = number;
    }
    return packet;
}

bool script_packet(const struct statement *statement, byte_list *packets)
{
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        if (statement_is(statement, names[i].name) &&
            ARRAY_RESERVE(*packets, PTEDGE_PACKET_MAX_SIZE)) {
            struct ptedge_packet packet = packet_of(statement, names[i].type);
            size_t size = ptedge_packet_encode(&packet, packets->items + packets->count);
            packets->count += (uint32_t)size;
            return size != 0;
        }
    }
    if (statement_is(statement, "raw"))
        script_append_hex(packets, statement->words[1]);
    return statement_is(statement, "raw");
}

static void carry_out(char *text, byte_list *packets)
{
    struct statement statement;

    for (size_t i = 0; i < sizeof statement.words / sizeof *statement.words; i++, text = NULL) {
        const char *word = strtok(text, " ");
        statement.words[i] = word ? word : "";
    }
    if (*statement.words[0] && !script_packet(&statement, packets) &&
        !script_perf(&statement, packets))
        errx(EXIT_FAILURE, "bad statement '%s'", statement.words[0]);
}

int main(void)
{
    char *script = NULL;
    size_t capacity = 0;
    byte_list packets = {0};

    if (getdelim(&script, &capacity, '\0', stdin) < 0)
        err(EXIT_FAILURE, "no script");
    for (char *rest = script; rest;)
        carry_out(strsep(&rest, ";\n"), &packets);
    if (!script_perf_end() && packets.count)
        fwrite(packets.items, 1, packets.count, stdout);
    free(packets.items);
    free(script);
    return EXIT_SUCCESS;
}
