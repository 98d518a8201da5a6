#include "cli/dump/packet.h"

#include "libdecode/tools.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))
#define PAYLOAD(text, ...) snprintf((text)->payload, sizeof(text)->payload, __VA_ARGS__)

static const char *const names[] = {
    [PTEDGE_PACKET_PAD] = "pad",           [PTEDGE_PACKET_PSB] = "psb",
    [PTEDGE_PACKET_PSBEND] = "psbend",     [PTEDGE_PACKET_TNT8] = "tnt.8",
    [PTEDGE_PACKET_TNT64] = "tnt.64",      [PTEDGE_PACKET_TIP] = "tip",
    [PTEDGE_PACKET_TIP_PGE] = "tip.pge",   [PTEDGE_PACKET_TIP_PGD] = "tip.pgd",
    [PTEDGE_PACKET_FUP] = "fup",           [PTEDGE_PACKET_MODE_EXEC] = "mode.exec",
    [PTEDGE_PACKET_MODE_TSX] = "mode.tsx", [PTEDGE_PACKET_PIP] = "pip",
    [PTEDGE_PACKET_VMCS] = "vmcs",         [PTEDGE_PACKET_CBR] = "cbr",
    [PTEDGE_PACKET_TSC] = "tsc",           [PTEDGE_PACKET_TMA] = "tma",
    [PTEDGE_PACKET_MTC] = "mtc",           [PTEDGE_PACKET_CYC] = "cyc",
    [PTEDGE_PACKET_STOP] = "stop",         [PTEDGE_PACKET_OVF] = "ovf",
    [PTEDGE_PACKET_MNT] = "mnt",           [PTEDGE_PACKET_EXSTOP] = "exstop",
    [PTEDGE_PACKET_MWAIT] = "mwait",       [PTEDGE_PACKET_PWRE] = "pwre",
    [PTEDGE_PACKET_PWRX] = "pwrx",         [PTEDGE_PACKET_PTW] = "ptw",
    [PTEDGE_PACKET_CFE] = "cfe",           [PTEDGE_PACKET_EVD] = "evd",
    [PTEDGE_PACKET_TRIG] = "trig",         [PTEDGE_PACKET_BBP] = "bbp",
    [PTEDGE_PACKET_BIP] = "bip",           [PTEDGE_PACKET_BEP] = "bep",
    [PTEDGE_PACKET_INVALID] = "<invalid>",
};

enum vector_style {
    NO_VECTOR,
    DECIMAL_VECTOR,
    HEXADECIMAL_VECTOR,
};

static const struct {
    const char *name;
    enum vector_style style;
} flow_events[32] = {
    [0x1] = {"intr", DECIMAL_VECTOR},
    [0x2] = {"iret", NO_VECTOR},
    [0x3] = {"smi", NO_VECTOR},
    [0x4] = {"rsm", NO_VECTOR},
    [0x5] = {"sipi", HEXADECIMAL_VECTOR},
    [0x6] = {"init", NO_VECTOR},
    [0x7] = {"vmentry", NO_VECTOR},
    [0x8] = {"vmexit", NO_VECTOR},
    [0x9] = {"vmexit_intr", DECIMAL_VECTOR},
    [0xa] = {"shutdown", NO_VECTOR},
    [0xc] = {"uintr", DECIMAL_VECTOR},
    [0xd] = {"uiret", NO_VECTOR},
    [0xe] = {"swintr", DECIMAL_VECTOR},
    [0xf] = {"syscall", NO_VECTOR},
};

static const char *const event_data[] = {"cr2", "vmxq", "vmxr"};

void packet_note(struct packet_text *text, const char *label, const char *format, ...)
{
    va_list arguments;

    text->note_label = label;
    va_start(arguments, format);
    vsnprintf(text->note, sizeof text->note, format, arguments);
    va_end(arguments);
}

static void add_word(struct packet_text *text, bool present, const char *word)
{
    size_t used = strlen(text->payload);

    if (present)
        snprintf(text->payload + used, sizeof text->payload - used, "%s%s", used ? ", " : "", word);
}

static void describe_tnt(const struct ptedge_packet *packet, struct packet_text *text)
{
    for (unsigned i = 0; i < packet->tnt.count; i++)
        text->payload[i] = packet->tnt.bits >> (packet->tnt.count - 1 - i) & 1 ? '!' : '.';
}

/* The digits that the packet leaves out are question marks. */
static void describe_ip(const struct ptedge_packet *packet, struct packet_text *text)
{
    size_t given = packet->ip.form == PTEDGE_IP_SIGNED_48 ? 16 : 2 * (packet->size - 1U);

    PAYLOAD(text, "%x: %016" PRIx64, packet->ip.form, packet_expand_ip(packet, 0));
    memset(text->payload + strlen("0: "), '?', 16 - given);
}

static void describe_flow_event(const struct ptedge_packet *packet, struct packet_text *text)
{
    unsigned type = packet->cfe.type;

    if (flow_events[type].style == NO_VECTOR)
        PAYLOAD(text, "%u", type);
    else
        PAYLOAD(text, flow_events[type].style == DECIMAL_VECTOR ? "%u: %u" : "%u: %x", type,
                packet->cfe.vector);
    add_word(text, packet->cfe.ip, "ip");
    packet_note(text, "type", "%s", flow_events[type].name ? flow_events[type].name : "unknown");
}

static void describe_trigger(const struct ptedge_packet *packet, struct packet_text *text)
{
    char count[16];

    snprintf(count, sizeof count, "icnt: %u", packet->trig.count);
    PAYLOAD(text, "%02x", packet->trig.vector);
    add_word(text, packet->trig.ip, "ip");
    add_word(text, packet->trig.multiple, "mult");
    add_word(text, packet->trig.has_count, count);
}

static unsigned c_state(unsigned field)
{
    return (field + 1) & 0xf;
}

static const char *wake_reason(const struct ptedge_packet *packet)
{
    if (packet->pwrx.interrupt + packet->pwrx.store + packet->pwrx.autonomous != 1)
        return "bad";
    if (packet->pwrx.interrupt)
        return "int";
    return packet->pwrx.store ? " st" : " hw";
}

/* The packets of power events, PTWRITE, event tracing and PEBS. */
static void describe_data(const struct ptedge_packet *packet, struct packet_text *text)
{
    switch (packet->type) {
    case PTEDGE_PACKET_EXSTOP:
    case PTEDGE_PACKET_BEP:
        add_word(text, packet->exstop.ip, "ip");
        break;
    case PTEDGE_PACKET_MWAIT:
        PAYLOAD(text, "%08x, %08x", packet->mwait.hints, packet->mwait.extensions);
        break;
    case PTEDGE_PACKET_PWRE:
        PAYLOAD(text, "c%u.%u", c_state(packet->pwre.state), c_state(packet->pwre.sub_state));
        add_word(text, packet->pwre.hardware, "hw");
        break;
    case PTEDGE_PACKET_PWRX:
        PAYLOAD(text, "%s: c%u, c%u", wake_reason(packet), c_state(packet->pwrx.last),
                c_state(packet->pwrx.deepest));
        break;
    case PTEDGE_PACKET_PTW:
        PAYLOAD(text, "%d: %" PRIx64, packet->ptw.bytes == 8, packet->ptw.payload);
        add_word(text, packet->ptw.ip, "ip");
        break;
    case PTEDGE_PACKET_CFE:
        describe_flow_event(packet, text);
        break;
    case PTEDGE_PACKET_EVD:
        PAYLOAD(text, "%u: %" PRIx64, packet->evd.type, packet->evd.payload);
        packet_note(text, "type", "%s",
                    packet->evd.type < COUNT(event_data) ? event_data[packet->evd.type]
                                                         : "unknown");
        break;
    case PTEDGE_PACKET_TRIG:
        describe_trigger(packet, text);
        break;
    case PTEDGE_PACKET_BBP:
        PAYLOAD(text, "%x, %u-byte", packet->bbp.type, packet->bbp.item_bytes);
        break;
    case PTEDGE_PACKET_BIP:
        PAYLOAD(text, "%x: %" PRIx64, packet->bip.id, packet->bip.payload);
        break;
    default:
        break;
    }
}

void packet_describe(const struct ptedge_packet *packet, struct packet_text *text)
{
    *text = (struct packet_text){.name = names[packet->type]};
    switch (packet->type) {
    case PTEDGE_PACKET_TNT8:
    case PTEDGE_PACKET_TNT64:
        describe_tnt(packet, text);
        break;
    case PTEDGE_PACKET_TIP:
    case PTEDGE_PACKET_TIP_PGE:
    case PTEDGE_PACKET_TIP_PGD:
    case PTEDGE_PACKET_FUP:
        describe_ip(packet, text);
        break;
    case PTEDGE_PACKET_MODE_EXEC:
        add_word(text, packet->exec.cs_d, "cs.d");
        add_word(text, packet->exec.cs_l, "cs.l");
        add_word(text, packet->exec.interrupts, "if");
        break;
    case PTEDGE_PACKET_MODE_TSX:
        add_word(text, packet->tsx.in_transaction, "intx");
        add_word(text, packet->tsx.aborted, "abrt");
        break;
    case PTEDGE_PACKET_PIP:
        PAYLOAD(text, "%" PRIx64, packet->pip.cr3);
        add_word(text, packet->pip.non_root, "nr");
        packet_note(text, "cr3", "%016" PRIx64, packet->pip.cr3);
        break;
    case PTEDGE_PACKET_VMCS:
        PAYLOAD(text, "%" PRIx64, packet->value);
        packet_note(text, "vmcs", "%016" PRIx64, packet->value);
        break;
    case PTEDGE_PACKET_TMA:
        PAYLOAD(text, "%x, %x", packet->tma.ctc, packet->tma.fast_counter);
        break;
    case PTEDGE_PACKET_CBR:
    case PTEDGE_PACKET_TSC:
    case PTEDGE_PACKET_MTC:
    case PTEDGE_PACKET_CYC:
    case PTEDGE_PACKET_MNT:
        PAYLOAD(text, "%" PRIx64, packet->value);
        break;
    default:
        describe_data(packet, text);
    }
}
