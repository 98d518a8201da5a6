/* An event's line, in ptxed's words. */
#include "cli/flow/list.h"

#include <inttypes.h>

/* `at` and `to` are the labels of the addresses, where those are shown. */
static const struct {
    const char *name, *at, *to;
} formats[] = {
    [PTEDGE_EVENT_ENABLED] = {"enabled", NULL, "ip"},
    [PTEDGE_EVENT_DISABLED] = {"disabled", NULL, "ip"},
    [PTEDGE_EVENT_ASYNC_DISABLED] = {"disabled", "at", "ip"},
    [PTEDGE_EVENT_ASYNC_BRANCH] = {"interrupt", "from", "to"},
    [PTEDGE_EVENT_OVERFLOW] = {"overflow", NULL, "ip"},
    [PTEDGE_EVENT_STOP] = {"stopped", NULL, NULL},
    [PTEDGE_EVENT_EXEC_MODE] = {"exec mode", "ip", NULL},
    [PTEDGE_EVENT_IFLAGS] = {"interrupts", "ip", NULL},
    [PTEDGE_EVENT_TSX] = {"committed", "ip", NULL},
    [PTEDGE_EVENT_PAGING] = {"paging", NULL, NULL},
    [PTEDGE_EVENT_ASYNC_PAGING] = {"paging", "ip", NULL},
    [PTEDGE_EVENT_VMCS] = {"vmcs", NULL, NULL},
    [PTEDGE_EVENT_ASYNC_VMCS] = {"vmcs", "ip", NULL},
    [PTEDGE_EVENT_PTWRITE] = {"ptwrite", "ip", NULL},
    [PTEDGE_EVENT_TICK] = {"tick", "ip", NULL},
    [PTEDGE_EVENT_CBR] = {"cbr", NULL, NULL},
    [PTEDGE_EVENT_MNT] = {"mnt", NULL, NULL},
    [PTEDGE_EVENT_TRIG] = {"trig", "ip", NULL},
    [PTEDGE_EVENT_EXSTOP] = {"exstop", "ip", NULL},
    [PTEDGE_EVENT_MWAIT] = {"mwait", "ip", NULL},
    [PTEDGE_EVENT_PWRE] = {"pwre", NULL, NULL},
    [PTEDGE_EVENT_PWRX] = {"pwrx", NULL, NULL},
    [PTEDGE_EVENT_INTERRUPT] = {"interrupt", "ip", NULL},
    [PTEDGE_EVENT_IRET] = {"iret", "ip", NULL},
    [PTEDGE_EVENT_SMI] = {"smi", "ip", NULL},
    [PTEDGE_EVENT_RSM] = {"rsm", NULL, NULL},
    [PTEDGE_EVENT_SIPI] = {"sipi", NULL, NULL},
    [PTEDGE_EVENT_INIT] = {"init", "ip", NULL},
    [PTEDGE_EVENT_VMENTRY] = {"vmentry", "ip", NULL},
    [PTEDGE_EVENT_VMEXIT] = {"vmexit", "ip", NULL},
    [PTEDGE_EVENT_SHUTDOWN] = {"shutdown", "ip", NULL},
    [PTEDGE_EVENT_UINTR] = {"uintr", "ip", NULL},
    [PTEDGE_EVENT_UIRET] = {"uiret", "ip", NULL},
    [PTEDGE_EVENT_SWINTR] = {"swintr", "ip", NULL},
    [PTEDGE_EVENT_SYSCALL] = {"syscall", "ip", NULL},
};

static const char *name_of(const struct ptedge_event *event)
{
    if (event->type == PTEDGE_EVENT_ENABLED && event->resumed)
        return "resumed";
    if (event->type == PTEDGE_EVENT_TSX && event->tsx.aborted)
        return "aborted";
    if (event->type == PTEDGE_EVENT_TSX && event->tsx.in_transaction)
        return "begin transaction";
    return formats[event->type].name;
}

static void print_field(bool is_known, const char *label, uint64_t value)
{
    if (is_known && label)
        printf(", %s: %016" PRIx64, label, value);
}

/* Packets count C-states from C1, and give C0 as 15. */
static unsigned c_state(uint8_t field)
{
    return (field + 1u) & 0xf;
}

static void print_cause(const struct ptedge_event *event)
{
    if (event->cause.has_vector && event->type == PTEDGE_EVENT_SIPI)
        printf(": %x", event->cause.vector);
    else if (event->cause.has_vector)
        printf(event->type == PTEDGE_EVENT_VMEXIT ? ", intr: %u" : " %u", event->cause.vector);
    print_field(event->cause.has_cr2, "cr2", event->cause.cr2);
    print_field(event->cause.has_exit_reason, "vmxr", event->cause.exit_reason);
    print_field(event->cause.has_exit_qualification, "vmxq", event->cause.exit_qualification);
}

static void print_payload(const struct ptedge_event *event)
{
    switch (event->type) {
    case PTEDGE_EVENT_EXEC_MODE:
        printf(": %d-bit", 16 << (event->mode - PTEDGE_MODE_16));
        break;
    case PTEDGE_EVENT_IFLAGS:
        fputs(event->interrupts ? " enabled" : " disabled", stdout);
        break;
    case PTEDGE_EVENT_PAGING:
    case PTEDGE_EVENT_ASYNC_PAGING:
        print_field(true, "cr3", event->paging.cr3);
        fputs(event->paging.non_root ? ", nr" : "", stdout);
        break;
    case PTEDGE_EVENT_VMCS:
    case PTEDGE_EVENT_ASYNC_VMCS:
        print_field(true, "base", event->value);
        break;
    case PTEDGE_EVENT_PTWRITE:
        printf(": %" PRIx64, event->ptwrite.payload);
        break;
    case PTEDGE_EVENT_CBR:
    case PTEDGE_EVENT_MNT:
        printf(": %" PRIx64, event->value);
        break;
    case PTEDGE_EVENT_TRIG:
        printf(" %02x%s", event->trig.vector, event->trig.multiple ? ", mult" : "");
        break;
    case PTEDGE_EVENT_MWAIT:
        printf(" %" PRIx32 " %" PRIx32, event->mwait.hints, event->mwait.extensions);
        break;
    case PTEDGE_EVENT_PWRE:
        printf(" c%u.%u%s", c_state(event->pwre.state), c_state(event->pwre.sub_state),
               event->pwre.hardware ? " hw" : "");
        break;
    case PTEDGE_EVENT_PWRX:
        printf(" %s%s%sc%u (c%u)", event->pwrx.interrupt ? "int: " : "",
               event->pwrx.store ? "st: " : "", event->pwrx.autonomous ? "hw: " : "",
               c_state(event->pwrx.last), c_state(event->pwrx.deepest));
        break;
    default:
        if (event->type >= PTEDGE_EVENT_INTERRUPT)
            print_cause(event);
    }
}

void flow_print_event(const struct ptedge_event *event, unsigned flags)
{
    putchar('[');
    if (flags & FLOW_OFFSET)
        printf("%016" PRIx64 "  ", event->offset);
    if (flags & FLOW_EVENT_TIME && event->time.has_tsc)
        printf("%016" PRIx64 "  ", event->time.tsc);
    fputs(name_of(event), stdout);
    print_payload(event);
    if (flags & FLOW_EVENT_ADDRESSES) {
        print_field(event->has_at, formats[event->type].at, event->at);
        print_field(event->has_to, formats[event->type].to, event->to);
    }
    puts("]");
}
