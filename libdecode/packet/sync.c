#include "libdecode/packet/sync.h"
#include "libdecode/packet/opcodes.h"

#include <string.h>

static bool pattern_goes_on(const uint8_t *bytes, size_t size, size_t psb)
{
    return size - psb >= PSB_SIZE + 2 && memcmp(bytes + psb + PSB_SIZE, PSB_BYTES, 2) == 0;
}

size_t packet_find_psb(const uint8_t *bytes, size_t size)
{
    const uint8_t *found = size < PSB_SIZE ? NULL : memmem(bytes, size, PSB_BYTES, PSB_SIZE);

    if (!found)
        return size;
    size_t psb = (size_t)(found - bytes);
    while (pattern_goes_on(bytes, size, psb))
        psb += 2;
    return psb;
}

enum ptedge_status sync_forward(const uint8_t *trace, size_t size, size_t from, size_t *psb)
{
    if (from >= size)
        return PTEDGE_END;
    size_t found = from + packet_find_psb(trace + from, size - from);
    if (found == size)
        return PTEDGE_END;
    *psb = found;
    return PTEDGE_OK;
}

enum ptedge_status sync_backward(const uint8_t *trace, size_t size, size_t before, size_t *psb)
{
    if (size < PSB_SIZE)
        return PTEDGE_END;
    size_t at = before < size - PSB_SIZE + 1 ? before : size - PSB_SIZE + 1;

    while (at--) {
        /* Every PSB that covers this byte would have to hold it. */
        if ((trace[at] & 0x7f) != OPCODE_ESCAPE) {
            at -= at < PSB_SIZE - 1 ? at : PSB_SIZE - 1;
        } else if (memcmp(trace + at, PSB_BYTES, PSB_SIZE) == 0 &&
                   !pattern_goes_on(trace, size, at)) {
            *psb = at;
            return PTEDGE_OK;
        }
    }
    return PTEDGE_END;
}

enum ptedge_status sync_check(const uint8_t *trace, size_t size, uint64_t offset)
{
    if (offset >= size)
        return PTEDGE_END;
    size_t held = size - offset < PSB_SIZE ? size - offset : PSB_SIZE;
    if (memcmp(trace + offset, PSB_BYTES, held) != 0)
        return PTEDGE_ERROR_NO_SYNC;
    return held == PSB_SIZE ? PTEDGE_OK : PTEDGE_END;
}
