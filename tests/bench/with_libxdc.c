#include "tests/bench/decoders.h"

#include <dlfcn.h>
#include <err.h>
#include <stdlib.h>
#include <string.h>

enum {
    XDC_SUCCESS,
    XDC_SUCCESS_WITH_OVERFLOW
};

static struct {
    void *(*init)(uint64_t filters[4][2], void *(*fetch)(void *, uint64_t, bool *), void *context,
                  void *map, size_t map_size);
    int (*decode)(void *decoder, uint8_t *bytes, size_t size);
    void (*clear_map)(void *decoder);
} xdc;

static void bind_function(void *library, const char *name, void *pointer)
{
    void *symbol = library ? dlsym(library, name) : NULL;

    if (!symbol)
        errx(EXIT_FAILURE, "%s; --libxdc needs the path of a libxdc.so", dlerror());
    memcpy(pointer, &symbol, sizeof symbol);
}

void libxdc_load(const char *path)
{
    void *library = dlopen(path, RTLD_NOW);

    bind_function(library, "libxdc_init", &xdc.init);
    bind_function(library, "libxdc_decode", &xdc.decode);
    bind_function(library, "libxdc_bitmap_reset", &xdc.clear_map);
}

struct pages {
    const struct trace_set *set;
    size_t *by_address;
    size_t count;
};

static int compare_pages(const void *a, const void *b, void *addresses)
{
    uint64_t first = ((uint64_t *)addresses)[*(const size_t *)a],
             second = ((uint64_t *)addresses)[*(const size_t *)b];

    return (first > second) - (first < second);
}

static void *fetch_page(void *context, uint64_t address, bool *found)
{
    const struct pages *pages = context;
    const uint64_t *addresses = pages->set->page_addresses;
    size_t low = 0;

    for (size_t count = pages->count; count > 1; count -= count / 2)
        low += addresses[pages->by_address[low + count / 2]] <= address ? count / 2 : 0;
    *found = pages->count && addresses[pages->by_address[low]] == address / PAGE_BYTES * PAGE_BYTES;
    return (void *)(pages->set->page_bytes + pages->by_address[low] * PAGE_BYTES);
}

static void *open_libxdc(const struct trace_set *set)
{
    uint64_t filters[4][2] = {{set->filter[0], set->filter[1]}};
    struct pages *pages = allocate(sizeof *pages);

    *pages = (struct pages){set, allocate((set->page_count + 1) * sizeof *pages->by_address), 0};
    for (size_t page = 0; page < set->page_count; page++)
        if (set->page_addresses[page] % PAGE_BYTES == 0)
            pages->by_address[pages->count++] = page;
    qsort_r(pages->by_address, pages->count, sizeof *pages->by_address, compare_pages,
            (void *)set->page_addresses);
    struct libxdc_handle *handle = allocate(sizeof *handle);
    handle->map = allocate(MAP_SIZE);
    handle->decoder = xdc.init(filters, fetch_page, pages, handle->map, MAP_SIZE);
    return handle;
}

static bool decode(void *handle, const struct trace *trace)
{
    void *decoder = ((struct libxdc_handle *)handle)->decoder;

    xdc.clear_map(decoder);
    return xdc.decode(decoder, trace->bytes, trace->size) <= XDC_SUCCESS_WITH_OVERFLOW;
}

const struct decoder libxdc_map = {open_libxdc, decode};
