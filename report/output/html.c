/* The page: one file that holds its style, its script and its data. page/data.js describes the
 * data. A module's code is an element of its own with a line for each function, so the browser
 * parses only the functions that are opened. */
#include "report/output/json_writer.h"
#include "report/output/output.h"

#include <inttypes.h>

#define PAGE_FILE(name) ".incbin \"" PAGE_DIR "/" name "\"\n"
#define EMBED(symbol, files)                                                                       \
    extern const char(symbol)[] __attribute__((visibility("hidden")));                             \
    __asm__(".pushsection .rodata\n" #symbol ":\n" files ".byte 0\n.popsection")

EMBED(page_start, PAGE_FILE("page.html"));
EMBED(page_style, PAGE_FILE("page.css"));
EMBED(page_script, PAGE_FILE("data.js") PAGE_FILE("widgets.js") PAGE_FILE("tables.js"));
EMBED(page_views, PAGE_FILE("treemap.js") PAGE_FILE("growth.js") PAGE_FILE("overview.js"));
EMBED(page_code_view, PAGE_FILE("layout.js") PAGE_FILE("graph.js") PAGE_FILE("listing.js"));
EMBED(page_main, PAGE_FILE("main.js"));

#define DATA_ELEMENT "<script type=\"application/json\" id="

struct page_writer {
    FILE *out;
    struct json_writer json;
    struct string_set texts; /* instructions repeat a great deal */
};

/* NULL is -1. */
static long long text_number(struct page_writer *page, const char *text)
{
    uint32_t number = text ? string_set_add(&page->texts, text) : 0;
    page->json.out_of_memory |= number == NO_INDEX;
    return text ? (long long)number : -1;
}

static long long input_number(uint32_t input)
{
    return input == NO_INDEX ? -1 : (long long)input;
}

static void write_instructions(struct page_writer *page, const struct module *module,
                               uint32_t index)
{
    const struct basic_block *block = &module->cfg.blocks.items[index];
    uint64_t address = block->address;
    for (unsigned i = 0, size; i < block->instructions; i++, address += size) {
        char text[TEXT_SIZE];
        listing_instruction(&module->cfg, address, &size, text);
        fprintf(page->out, "%s%u,%lld", i ? "," : "", size, text_number(page, text));
        if (module->blocks[index].uneven)
            fprintf(page->out, ",%" PRIu64, counts_hits(&module->counts, address));
    }
}

static void write_block(struct page_writer *page, const struct module *module, uint32_t index)
{
    const struct cfg *cfg = &module->cfg;
    const struct basic_block *block = &cfg->blocks.items[index];
    const struct block_coverage *coverage = &module->blocks[index];
    char text[TEXT_SIZE];
    fprintf(page->out, "[%" PRIu64 ",%" PRIu64 ",%lld,%d,%lld,[",
            block->address - cfg->functions.items[block->function].address, coverage->hits,
            input_number(coverage->first_input),
            coverage->change | coverage->uneven << 2 | block_is_decision(module, block) << 3,
            text_number(page, debug_info_place(&module->debug, block->address, text)));
    for (uint32_t i = 0; i < block->successor_count; i++) {
        const struct successor *way = &cfg->successors.items[block->first_successor + i];
        fprintf(page->out, "%s%d,%" PRId64 ",%" PRIu64, i ? "," : "", way->kind,
                (int64_t)way->block - index, successor_hits(module, block, way));
    }
    fputs("],[", page->out);
    write_instructions(page, module, index);
    fputs("]]", page->out);
}

static void write_code(struct page_writer *page, const struct module *module, uint32_t number)
{
    fprintf(page->out, DATA_ELEMENT "\"code-%" PRIu32 "\">", number);
    for (uint32_t f = 0; f < module->cfg.functions.count; f++) {
        const struct function *function = &module->cfg.functions.items[f];
        for (uint32_t i = 0; i < function->block_count; i++) {
            putc(i ? ',' : '[', page->out);
            write_block(page, module, function->first_block + i);
        }
        fputs("]\n", page->out);
    }
    fputs("</script>\n", page->out);
}

static void write_function(struct json_writer *json, const struct module *module, uint32_t index)
{
    const struct function *function = &module->cfg.functions.items[index];
    const struct coverage_totals *totals = &module->functions[index].totals;
    char name[TEXT_SIZE];
    json_open(json, NULL, '[');
    json_address(json, NULL, function->address);
    json_count(json, NULL, function_size(&module->cfg, function));
    json_text(json, NULL, listing_function(function, name));
    json_count(json, NULL, totals->blocks.covered);
    json_count(json, NULL, totals->blocks.total);
    json_count(json, NULL, totals->directions.covered);
    json_count(json, NULL, totals->directions.total);
    json_count(json, NULL, module->blocks[function->first_block].hits);
    json_integer(json, NULL, input_number(module->functions[index].first_input));
    json_count(json, NULL, totals->gained);
    json_count(json, NULL, totals->lost);
    json_close(json, ']');
}

static void write_frontier_branch(struct json_writer *json, const struct frontier_branch *branch)
{
    const struct module *module = branch->module;
    const struct basic_block *block = &module->cfg.blocks.items[branch->block];
    char text[TEXT_SIZE];
    json_open(json, NULL, '[');
    json_count(json, NULL, branch->block);
    json_address(json, NULL, block_last_address(block));
    json_text(json, NULL, listing_condition(&module->cfg, block, text));
    json_text(json, NULL, debug_info_place(&module->debug, block_last_address(block), text));
    json_text(json, NULL, frontier_verdict(branch, text));
    json_count(json, NULL, branch->behind);
    json_flag(json, NULL, branch->at_least);
    json_count(json, NULL, module->blocks[branch->block].hits);
    json_integer(json, NULL, input_number(module->blocks[branch->block].first_input));
    json_close(json, ']');
}

static void write_module(struct json_writer *json, const struct report *report,
                         const struct module *module)
{
    json_open(json, NULL, '{');
    json_module_overview(json, report, module);
    json_open(json, "functions", '[');
    for (uint32_t i = 0; i < module->cfg.functions.count; i++)
        write_function(json, module, i);
    json_close(json, ']');
    json_open(json, "frontier", '[');
    for (uint32_t i = 0; i < report->frontier.count; i++)
        if (report->frontier.items[i].module == module)
            write_frontier_branch(json, &report->frontier.items[i]);
    json_close(json, ']');
    json_close(json, '}');
}

bool write_html(const struct report *report, FILE *out, struct error *error)
{
    struct page_writer page = {.out = out};
    struct json_writer *json = &page.json;
    if (!json_start(json, out, error))
        return false;
    fprintf(out, "%s<style>\n%s</style>\n" DATA_ELEMENT "\"report\">", page_start, page_style);
    json_open(json, NULL, '{');
    json_overview(json, report);
    json_open(json, "modules", '[');
    for (uint32_t i = 0; i < report->modules.count; i++)
        write_module(json, report, report->modules.items[i]);
    json_close(json, ']');
    json_close(json, '}');
    fputs("</script>\n", out);
    for (uint32_t i = 0; i < report->modules.count; i++)
        write_code(&page, report->modules.items[i], i);
    fputs(DATA_ELEMENT "\"texts\">", out);
    yajl_gen_reset(json->generator, NULL);
    json_open(json, NULL, '[');
    for (uint32_t i = 0; i < page.texts.strings.count; i++)
        json_text(json, NULL, page.texts.strings.items[i]);
    json_close(json, ']');
    fprintf(out, "</script>\n<script type=\"module\">\n%s%s%s%s</script>\n", page_script,
            page_views, page_code_view, page_main);
    string_set_free(&page.texts);
    return json_finish(json, error);
}
