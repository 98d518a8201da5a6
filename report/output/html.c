/* The page: one file that holds its style, its script and its data. The data is compressed, and
 * code is in many elements, so that the browser unpacks only what is opened. */
#include "report/output/output.h"
#include "report/output/page_data.h"

#include <inttypes.h>
#include <limits.h>
#include <resolv.h>
#include <unistd.h>
#include <zlib.h>

#define PAGE_FILE(name) ".incbin \"" PAGE_DIR "/" name "\"\n"
#define EMBED(symbol, files)                                                                       \
    extern const char(symbol)[] __attribute__((visibility("hidden")));                             \
    __asm__(".pushsection .rodata\n" #symbol ":\n" files ".byte 0\n.popsection")

EMBED(page_start, PAGE_FILE("page.html"));
EMBED(page_style, PAGE_FILE("page.css"));
EMBED(page_base,
      PAGE_FILE("data.js") PAGE_FILE("place.js") PAGE_FILE("widgets.js") PAGE_FILE("table.js"));
EMBED(page_lists, PAGE_FILE("lists.js") PAGE_FILE("inputs.js") PAGE_FILE("crashes.js"));
EMBED(page_overview, PAGE_FILE("treemap.js") PAGE_FILE("growth.js") PAGE_FILE("overview.js"));
EMBED(page_graph, PAGE_FILE("layout.js") PAGE_FILE("camera.js") PAGE_FILE("graph.js"));
EMBED(page_main, PAGE_FILE("listing.js") PAGE_FILE("code.js") PAGE_FILE("main.js"));

#define CODE_PER_ELEMENT (256 << 10)
#define COMPRESSION_LEVEL 4

/* Modules are listed whole while their instructions add up to no more than this. */
#define WHOLE_INSTRUCTIONS 1500000

/* Moves the JSON so far into an element, whose attributes say what it is. */
static void write_element(struct json_writer *json, const char *kind, uint32_t module,
                          uint32_t first, FILE *out)
{
    uLongf size = compressBound(json->text.count);
    size_t text_size = size / 3 * 4 + 8;
    uint8_t *bytes = malloc(size);
    char *text = malloc(text_size);
    if (bytes && text &&
        compress2(bytes, &size, (const uint8_t *)json->text.items, json->text.count,
                  COMPRESSION_LEVEL) == Z_OK &&
        b64_ntop(bytes, size, text, text_size) > 0)
        fprintf(out,
                "<script type=\"text/plain\" class=\"%s-%" PRIu32 "\" data-first=\"%" PRIu32
                "\">%s</script>\n",
                kind, module, first, text);
    else
        json->out_of_memory = true;
    free(text);
    free(bytes);
    json->text.count = 0;
    yajl_gen_reset(json->generator, NULL);
}

/* Those that ran, now or in the baseline, and those that these call or jump to. */
static void mark_functions_near_coverage(const struct module *module, bool *marks)
{
    const struct cfg *cfg = &module->cfg;
    for (uint32_t i = 0; i < cfg->blocks.count; i++) {
        const struct basic_block *block = &cfg->blocks.items[i];
        const struct coverage_totals *totals = &module->functions[block->function].totals;
        if (!totals->blocks.covered && !totals->lost)
            continue;
        marks[block->function] = true;
        for (uint32_t k = 0; k < block->successor_count; k++)
            marks[cfg->blocks.items[cfg->successors.items[block->first_successor + k].block]
                      .function] = true;
    }
}

/* Returns how many functions it left out. */
static uint32_t write_code(struct page_data *data, uint32_t index, bool whole, FILE *out)
{
    struct json_writer *json = &data->json;
    uint32_t count = data->module->cfg.functions.count, left_out = 0;
    bool *near = calloc(count, sizeof *near);
    json->out_of_memory |= !near;
    if (near && !whole)
        mark_functions_near_coverage(data->module, near);
    for (uint32_t i = 0; near && i < count;) {
        uint32_t first = i;
        json_open(json, NULL, '{');
        for (; i < count && json->text.count < CODE_PER_ELEMENT; i++) {
            if (whole || near[i])
                page_data_code(data, i);
            else
                left_out++;
        }
        json_close(json, '}');
        write_element(json, "code", index, first, out);
    }
    free(near);
    return left_out;
}

static void write_module(struct page_data *data, uint32_t index, bool whole, FILE *out)
{
    struct json_writer *json = &data->json;
    data->module = data->report->modules.items[index];
    json->out_of_memory |= !links_choose_module(&data->links, data->report, index);
    uint32_t left_out = write_code(data, index, whole, out);
    if (left_out)
        data->report->warn("%s is so large that the page leaves out the code of %" PRIu32
                           " functions that never ran",
                           data->module->name, left_out);
    json_open(json, NULL, '{');
    json_module_overview(json, data->report, data->module);
    json_count(json, "left_out", left_out);
    page_data_lists(data);
    json_close(json, '}');
    write_element(json, "module", index, 0, out);
}

bool write_html(const struct report *report, FILE *out, struct error *error)
{
    struct page_data data = {.report = report};
    struct json_writer *json = &data.json;
    char folder[PATH_MAX];
    if (!json_start(json, NULL, error))
        return false;
    data.new_blocks = calloc(report->inputs.count, sizeof *data.new_blocks);
    json->out_of_memory = !data.new_blocks || !links_start(&data.links, report);

    fprintf(out, "%s<style>\n%s</style>\n", page_start, page_style);
    fprintf(out, "<script type=\"module\">\n%s%s%s%s%s</script>\n", page_base, page_lists,
            page_overview, page_graph, page_main);
    json_open(json, NULL, '{');
    json_overview(json, report);
    json_text(json, "folder", getcwd(folder, sizeof folder));
    json_buckets(json, &report->triage);
    json_count(json, "modules", report->modules.count);
    json_close(json, '}');
    write_element(json, "report", 0, 0, out);
    uint64_t room = WHOLE_INSTRUCTIONS;
    for (uint32_t i = 0; !json->out_of_memory && i < report->modules.count; i++) {
        uint64_t instructions = report->modules.items[i]->totals.instructions.total;
        write_module(&data, i, instructions <= room, out);
        room -= instructions <= room ? instructions : 0;
    }

    links_free(&data.links);
    free(data.new_blocks);
    return json_finish(json, error);
}
