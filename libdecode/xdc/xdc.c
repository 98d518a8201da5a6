/* libxdc's functions, on the coverage decoder. */
#include "libdecode/xdc/xdc.h"

#include <string.h>

#define PAGE_BYTES 4096

/* NOLINTNEXTLINE(performance-no-int-to-ptr): libxdc's mark for a page or a decoder that is none */
static void *const minus_one = (void *)UINTPTR_MAX;

/* A range's last instruction may reach past its end. */
static bool is_in_filters(const struct ptedge_config *config, uint64_t address)
{
    for (size_t i = 0; i < PTEDGE_FILTERS; i++) {
        const struct ptedge_filter *filter = &config->filters[i];
        if (filter->kind == PTEDGE_FILTER_TRACE && address >= filter->first &&
            (address <= filter->last || address - filter->last < PTEDGE_INSTRUCTION_MAX_SIZE))
            return true;
    }
    return false;
}

/* An image never asks for bytes of two pages at once. */
static size_t read_code(void *context, const struct ptedge_space *space, uint64_t address,
                        uint8_t *buffer, size_t size)
{
    struct xdc *xdc = context;
    bool found = true;

    (void)space;
    if (!is_in_filters(&xdc->config, address))
        return 0;
    const uint8_t *page = xdc->fetch(xdc->fetch_context, address, &found);
    if (found && page && page != minus_one) {
        memcpy(buffer, page + address % PAGE_BYTES, size);
        return size;
    }
    if (!xdc->missed_page)
        xdc->missed_address = address;
    xdc->missed_page = true;
    return 0;
}

uint16_t libxdc_get_release_version(void)
{
    return LIBXDC_RELEASE_VERSION;
}

static bool add_filters(struct xdc *xdc, uint64_t filters[4][2])
{
    for (size_t i = 0; i < PTEDGE_FILTERS; i++) {
        if (!filters[i][1] || filters[i][0] > filters[i][1])
            continue;
        xdc->config.filters[i] =
            (struct ptedge_filter){PTEDGE_FILTER_TRACE, filters[i][0], filters[i][1]};
        if (ptedge_image_trace_range(xdc->image, filters[i][0], filters[i][1]) != PTEDGE_OK)
            return false;
    }
    return true;
}

libxdc_t *libxdc_init(uint64_t filters[4][2],
                      void *(*fetch)(void *context, uint64_t address, bool *found), void *context,
                      void *map, size_t map_size)
{
    static const uint64_t none[4][2];

    if (LIBXDC_RELEASE_VERSION > 1 && memcmp(filters, none, sizeof none) == 0)
        return minus_one;
    struct xdc *xdc = malloc(sizeof *xdc);
    if (!xdc)
        return NULL;
    *xdc = (struct xdc){.config.errata = HARMLESS_ERRATA,
                        .image = ptedge_image_new(),
                        .fetch = fetch,
                        .fetch_context = context,
                        .map = map,
                        .map_size = map_size,
                        .used_size = map_size < PTEDGE_MAX_SLOTS ? map_size : PTEDGE_MAX_SLOTS};
    if (!xdc->image || !add_filters(xdc, filters) ||
        !(xdc->coverage =
              ptedge_coverage_new(xdc->image, &xdc->config, PTEDGE_DEFAULT_CACHE_SIZE))) {
        libxdc_free(xdc);
        return NULL;
    }
    ptedge_image_set_callback(xdc->image, read_code, xdc);
    ptedge_coverage_set_slots(xdc->coverage, ptedge_edge_slot, &xdc->used_size);
    libxdc_bitmap_reset(xdc);
    return xdc;
}

void libxdc_free(libxdc_t *decoder)
{
    struct xdc *xdc = decoder;

    if (!xdc)
        return;
    ptedge_flow_free(xdc->flow);
    ptedge_coverage_free(xdc->coverage);
    ptedge_image_free(xdc->image);
    index_free(&xdc->block_starts);
    free(xdc);
}

/* A page is also asked for where a branch only leads to it, as in a crash. That is no fault. */
static decoder_result_t result_of(const struct xdc *xdc)
{
    const struct ptedge_summary *summary = ptedge_coverage_summary(xdc->coverage);
    enum ptedge_status first = summary->first_error.status;

    if (!summary->errors)
        return summary->overflows ? decoder_success_pt_overflow : decoder_success;
    if (xdc->missed_page)
        return decoder_page_fault;
    return first == PTEDGE_ERROR_OPCODE || first == PTEDGE_ERROR_PACKET ? decoder_unkown_packet
                                                                        : decoder_error;
}

decoder_result_t libxdc_decode(libxdc_t *decoder, uint8_t *trace, size_t size)
{
    struct xdc *xdc = decoder;

    xdc->missed_page = false;
    ptedge_coverage_reset(xdc->coverage);
    ptedge_coverage_feed(xdc->coverage, 0, trace, size);
    if (ptedge_coverage_end(xdc->coverage) != PTEDGE_OK ||
        (!xdc->is_tracing && ptedge_coverage_fill(xdc->coverage, xdc->map) != PTEDGE_OK))
        return decoder_error;
    decoder_result_t result = result_of(xdc);
    xdc->missed_page = true; /* so that the address stays */
    if (xdc->on_block)
        xdc_report_blocks(xdc);
    if ((xdc->on_ip && !xdc_report_addresses(xdc, trace, size)) ||
        (xdc->on_edge && xdc->is_tracing && !xdc_report_edges(xdc, trace, size)))
        return decoder_error;
    return result;
}

uint64_t libxdc_get_page_fault_addr(libxdc_t *decoder)
{
    return ((const struct xdc *)decoder)->missed_address;
}

uint64_t libxdc_bitmap_get_hash(libxdc_t *decoder)
{
    const struct xdc *xdc = decoder;

    return XXH3_64bits(xdc->map, xdc->map_size);
}

void libxdc_bitmap_reset(libxdc_t *decoder)
{
    const struct xdc *xdc = decoder;

    if (xdc->map_size)
        memset(xdc->map, 0, xdc->map_size);
}

void libxdc_reset_trace_cache(libxdc_t *decoder)
{
    struct xdc *xdc = decoder;

    ptedge_image_set_callback(xdc->image, read_code, xdc);
}

void libxdc_register_bb_callback(libxdc_t *decoder, libxdc_edge_callback *callback, void *context)
{
    struct xdc *xdc = decoder;

    xdc->on_block =
        (void (*)(void *, disassembler_mode_t, uint64_t, uint64_t))(void (*)(void))callback;
    xdc->block_context = context;
}

void libxdc_register_ip_callback(libxdc_t *decoder, libxdc_ip_callback *callback, void *context)
{
    struct xdc *xdc = decoder;

    xdc->on_ip = callback;
    xdc->ip_context = context;
}

void libxdc_register_edge_callback(libxdc_t *decoder, libxdc_edge_callback *callback, void *context)
{
    struct xdc *xdc = decoder;

    xdc->on_edge = callback;
    xdc->edge_context = context;
}

void libxdc_enable_tracing(libxdc_t *decoder)
{
    ((struct xdc *)decoder)->is_tracing = true;
}

void libxdc_disable_tracing(libxdc_t *decoder)
{
    ((struct xdc *)decoder)->is_tracing = false;
}
