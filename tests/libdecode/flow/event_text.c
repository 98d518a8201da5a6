#include "tests/libdecode/flow/event_text.h"

#include <inttypes.h>

static const char *const names[] = {
    [PTEDGE_EVENT_TNT] = "tnt",
    [PTEDGE_EVENT_TIP] = "tip",
    [PTEDGE_EVENT_ENABLED] = "on",
    [PTEDGE_EVENT_DISABLED] = "off",
    [PTEDGE_EVENT_ASYNC_DISABLED] = "async_off",
    [PTEDGE_EVENT_ASYNC_BRANCH] = "async",
    [PTEDGE_EVENT_OVERFLOW] = "overflow",
    [PTEDGE_EVENT_STOP] = "stop",
    [PTEDGE_EVENT_EXEC_MODE] = "mode",
    [PTEDGE_EVENT_IFLAGS] = "iflags",
    [PTEDGE_EVENT_TSX] = "tsx",
    [PTEDGE_EVENT_PAGING] = "paging",
    [PTEDGE_EVENT_ASYNC_PAGING] = "async_paging",
    [PTEDGE_EVENT_VMCS] = "vmcs",
    [PTEDGE_EVENT_ASYNC_VMCS] = "async_vmcs",
    [PTEDGE_EVENT_PTWRITE] = "ptwrite",
    [PTEDGE_EVENT_TICK] = "tick",
    [PTEDGE_EVENT_CBR] = "cbr",
    [PTEDGE_EVENT_MNT] = "mnt",
    [PTEDGE_EVENT_TRIG] = "trig",
    [PTEDGE_EVENT_EXSTOP] = "exstop",
    [PTEDGE_EVENT_MWAIT] = "mwait",
    [PTEDGE_EVENT_PWRE] = "pwre",
    [PTEDGE_EVENT_PWRX] = "pwrx",
    [PTEDGE_EVENT_INTERRUPT] = "interrupt",
    [PTEDGE_EVENT_IRET] = "iret",
    [PTEDGE_EVENT_SMI] = "smi",
    [PTEDGE_EVENT_RSM] = "rsm",
    [PTEDGE_EVENT_SIPI] = "sipi",
    [PTEDGE_EVENT_INIT] = "init",
    [PTEDGE_EVENT_VMENTRY] = "vmentry",
    [PTEDGE_EVENT_VMEXIT] = "vmexit",
    [PTEDGE_EVENT_SHUTDOWN] = "shutdown",
    [PTEDGE_EVENT_UINTR] = "uintr",
    [PTEDGE_EVENT_UIRET] = "uiret",
    [PTEDGE_EVENT_SWINTR] = "swintr",
    [PTEDGE_EVENT_SYSCALL] = "syscall",
};

static void print_if(FILE *out, bool is_known, const char *before, uint64_t value,
                     const char *after)
{
    if (is_known)
        fprintf(out, "%s%" PRIx64 "%s", before, value, after);
}

static void print_payload(FILE *out, const struct ptedge_event *event)
{
    switch (event->type) {
    case PTEDGE_EVENT_TNT:
        fputc('(', out);
        for (unsigned i = event->tnt.count; i--;)
            fputc(event->tnt.bits >> i & 1 ? 'Y' : 'N', out);
        fputc(')', out);
        break;
    case PTEDGE_EVENT_ENABLED:
        fputs(event->resumed ? "(resumed)" : "", out);
        break;
    case PTEDGE_EVENT_EXEC_MODE:
        fprintf(out, "(%d)", 16 << (event->mode - PTEDGE_MODE_16));
        break;
    case PTEDGE_EVENT_IFLAGS:
        fprintf(out, "(%d)", event->interrupts);
        break;
    case PTEDGE_EVENT_TSX:
        fputs(event->tsx.aborted          ? "(abort)"
              : event->tsx.in_transaction ? "(begin)"
                                          : "(commit)",
              out);
        break;
    case PTEDGE_EVENT_PAGING:
    case PTEDGE_EVENT_ASYNC_PAGING:
        print_if(out, true, "(", event->paging.cr3, event->paging.non_root ? ",guest)" : ")");
        break;
    case PTEDGE_EVENT_VMCS:
    case PTEDGE_EVENT_ASYNC_VMCS:
    case PTEDGE_EVENT_CBR:
    case PTEDGE_EVENT_MNT:
        print_if(out, true, "(", event->value, ")");
        break;
    case PTEDGE_EVENT_PTWRITE:
        fprintf(out, "(%" PRIx64 ",%d)", event->ptwrite.payload, event->ptwrite.bytes);
        break;
    case PTEDGE_EVENT_TRIG:
        print_if(out, true, "(", event->trig.vector, ")");
        print_if(out, event->trig.has_count, "(count=", event->trig.count, ")");
        break;
    case PTEDGE_EVENT_MWAIT:
        fprintf(out, "(%x,%x)", event->mwait.hints, event->mwait.extensions);
        break;
    case PTEDGE_EVENT_PWRE:
        fprintf(out, "(%x,%x%s)", event->pwre.state, event->pwre.sub_state,
                event->pwre.hardware ? ",hw" : "");
        break;
    case PTEDGE_EVENT_PWRX:
        fprintf(out, "(%x,%x%s%s%s)", event->pwrx.last, event->pwrx.deepest,
                event->pwrx.interrupt ? ",int" : "", event->pwrx.store ? ",store" : "",
                event->pwrx.autonomous ? ",hw" : "");
        break;
    default:
        if (event->type < PTEDGE_EVENT_INTERRUPT)
            break;
        print_if(out, event->cause.has_vector, "(", event->cause.vector, ")");
        print_if(out, event->cause.has_cr2, "(cr2=", event->cause.cr2, ")");
        print_if(out, event->cause.has_exit_reason, "(reason=", event->cause.exit_reason, ")");
        print_if(out, event->cause.has_exit_qualification,
                 "(qualification=", event->cause.exit_qualification, ")");
    }
}

void print_event(FILE *out, const struct ptedge_event *event, bool with_time)
{
    fprintf(out, "%s%s", event->is_status ? "=" : "", names[event->type]);
    print_payload(out, event);
    print_if(out, event->has_at, "@", event->at, "");
    print_if(out, event->has_to, ">", event->to, "");
    print_if(out, with_time, event->time.has_tsc ? "/" : "/+", event->time.tsc, "");
}
