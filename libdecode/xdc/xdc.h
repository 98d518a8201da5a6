/* What is behind a libxdc_t. */
#ifndef LIBDECODE_XDC_XDC_H
#define LIBDECODE_XDC_XDC_H

#include "base/index.h"
#include "libdecode/tools.h"
#include "libxdc.h"

struct xdc {
    struct ptedge_config config;
    ptedge_image *image;
    ptedge_coverage *coverage;
    ptedge_flow *flow; /* made when tracing mode first needs it */
    bool is_tracing;

    void *(*fetch)(void *context, uint64_t address, bool *found);
    void *fetch_context;
    bool missed_page; /* in this trace */
    uint64_t missed_address;

    uint8_t *map;
    size_t map_size, used_size;

    void (*on_block)(void *context, disassembler_mode_t mode, uint64_t first, uint64_t last);
    libxdc_edge_callback *on_edge;
    libxdc_ip_callback *on_ip;
    void *block_context, *edge_context, *ip_context;
    uint32_t blocks_visited; /* of those that the decoder has cached */
    struct index block_starts;
};

/* Each calls one of the callbacks, after a trace has been decoded. False if out of memory. */
void xdc_report_blocks(struct xdc *xdc);
bool xdc_report_addresses(const struct xdc *xdc, const uint8_t *trace, size_t size);
bool xdc_report_edges(struct xdc *xdc, const uint8_t *trace, size_t size);

#endif
