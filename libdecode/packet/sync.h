/* Finding PSBs in a whole trace. `packet_find_psb` in parse.h searches forward. */
#ifndef LIBDECODE_PACKET_SYNC_H
#define LIBDECODE_PACKET_SYNC_H

#include "libdecode/packet/parse.h"

/* Finds the first PSB that starts at or after `from`. PTEDGE_END if there is none. */
enum ptedge_status sync_forward(const uint8_t *trace, size_t size, size_t from, size_t *psb);

/* Finds the last PSB that starts before `before`. PTEDGE_END if there is none. */
enum ptedge_status sync_backward(const uint8_t *trace, size_t size, size_t before, size_t *psb);

/* Checks that a PSB starts at `offset`: PTEDGE_END if the trace ends too soon to tell, else
 * PTEDGE_ERROR_NO_SYNC if none does. */
enum ptedge_status sync_check(const uint8_t *trace, size_t size, uint64_t offset);

#endif
