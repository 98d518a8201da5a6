/* ptedge: an Intel Processor Trace decoder. See docs/library.md.
 *
 * The library prints nothing and has no global state. A handle is used by one thread at a time.
 */
#ifndef PTEDGE_H
#define PTEDGE_H

#include "ptedge/config.h"
#include "ptedge/coverage.h"
#include "ptedge/edge_id.h"
#include "ptedge/event.h"
#include "ptedge/flow.h"
#include "ptedge/image.h"
#include "ptedge/instruction.h"
#include "ptedge/packet.h"
#include "ptedge/recording.h"
#include "ptedge/status.h"

#endif
