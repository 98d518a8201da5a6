/* An event in the notation of listing.h. */
#ifndef TESTS_FLOW_EVENT_TEXT_H
#define TESTS_FLOW_EVENT_TEXT_H

#include "ptedge.h"

#include <stdio.h>

void print_event(FILE *out, const struct ptedge_event *event, bool with_time);

#endif
