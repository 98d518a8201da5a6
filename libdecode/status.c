#include "ptedge/status.h"

/* The phrases for trace faults are ptxed's and ptdump's, whose output scripts match on. */
static const char *const texts[] = {
    [PTEDGE_OK] = "OK",
    [PTEDGE_END] = "reached end of trace stream",
    [PTEDGE_ERROR_ARGUMENT] = "invalid argument",
    [PTEDGE_ERROR_MEMORY] = "out of memory",
    [PTEDGE_ERROR_FILE] = "bad file",
    [PTEDGE_ERROR_FORMAT] = "unknown or damaged file format",
    [PTEDGE_ERROR_LIMIT] = "past a size limit",
    [PTEDGE_ERROR_NO_SYNC] = "decoder out of sync",
    [PTEDGE_ERROR_OPCODE] = "unknown opcode",
    [PTEDGE_ERROR_PACKET] = "unknown packet",
    [PTEDGE_ERROR_CONTEXT] = "unexpected packet context",
    [PTEDGE_ERROR_NO_IP] = "no ip",
    [PTEDGE_ERROR_NO_CODE] = "no memory mapped at this address",
    [PTEDGE_ERROR_INSTRUCTION] = "unknown instruction",
    [PTEDGE_ERROR_MISMATCH] = "trace stream does not match query",
    [PTEDGE_ERROR_RETURN_STACK] = "compressed return without call",
    [PTEDGE_ERROR_BAD_RETURN] = "bad compressed return",
    [PTEDGE_ERROR_STATUS_UPDATE] = "bad status update",
    [PTEDGE_ERROR_NOT_ENABLED] = "expected tracing enabled event",
    [PTEDGE_ERROR_ENDLESS_LOOP] = "endless loop without trace",
};

const char *ptedge_status_text(enum ptedge_status status)
{
    return (unsigned)status < sizeof texts / sizeof *texts ? texts[status] : "unknown status";
}

const char *ptedge_version(void)
{
    return PTEDGE_VERSION;
}
