/* The page: one file that holds its style, its script and its data. page/data.js describes the
 * data. A module's code is an element of its own with a line for each function, so the browser
 * parses only the functions that are opened. */
#include "report/output/json_stream.h"
#include "report/output/listing.h"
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

struct page {
    FILE *out;
    json_t *texts; /* from each text to its number; instructions repeat a great deal */
    struct disassembler disassembler;
};

/* Frees the text. NULL is -1. */
static long long text_number(struct page *page, char *text)
{
    if (!text)
        return -1;
    json_t *number = json_object_get(page->texts, text);
    if (!number) {
        number = count_value(json_object_size(page->texts));
        if (json_object_set_new(page->texts, text, number) != 0)
            out_of_memory();
    }
    free(text);
    return json_integer_value(number);
}

static long long input_number(uint32_t input)
{
    return input == NO_INDEX ? -1 : (long long)input;
}

static void write_instructions(struct page *page, const struct module *module, uint32_t index)
{
    const struct basic_block *block = &module->cfg.blocks.items[index];
    uint64_t address = block->address;
    for (unsigned i = 0, size; i < block->instructions; i++, address += size) {
        char *text = listing_instruction(module, &page->disassembler, address, &size);
        fprintf(page->out, "%s%u,%lld", i ? "," : "", size, text_number(page, text));
        if (module->blocks[index].uneven)
            fprintf(page->out, ",%" PRIu64, counts_hits(&module->counts, address));
    }
}

static void write_block(struct page *page, const struct module *module, uint32_t index)
{
    const struct cfg *cfg = &module->cfg;
    const struct basic_block *block = &cfg->blocks.items[index];
    const struct block_coverage *coverage = &module->blocks[index];
    fprintf(page->out, "[%" PRIu64 ",%" PRIu64 ",%lld,%d,%lld,[",
            block->address - cfg->functions.items[block->function].address, coverage->hits,
            input_number(coverage->first_input),
            coverage->change | coverage->uneven << 2 | block_is_decision(module, block) << 3,
            text_number(page, listing_source(module, block->address)));
    for (uint32_t i = 0; i < block->successor_count; i++) {
        const struct successor *way = &cfg->successors.items[block->first_successor + i];
        fprintf(page->out, "%s%d,%" PRId64 ",%" PRIu64, i ? "," : "", way->kind,
                (int64_t)way->block - index, successor_hits(module, block, way));
    }
    fputs("],[", page->out);
    write_instructions(page, module, index);
    fputs("]]", page->out);
}

static void write_code(struct page *page, const struct module *module, uint32_t number)
{
    if (!disassembler_open(&page->disassembler, module->binary->mode, DISASSEMBLE_OPERANDS,
                           &(struct error){0}))
        out_of_memory();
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
    disassembler_close(&page->disassembler);
}

static json_t *function_row(const struct module *module, uint32_t index)
{
    const struct function_coverage *function = &module->functions[index];
    const struct function *code = &module->cfg.functions.items[index];
    const struct totals *totals = &function->totals;
    return json_pack("[o o s o o o o o I o o]", address_value(code->address),
                     count_value(function_size(&module->cfg, code)), function->name,
                     count_value(totals->blocks.covered), count_value(totals->blocks.total),
                     count_value(totals->directions.covered), count_value(totals->directions.total),
                     count_value(module->blocks[code->first_block].hits),
                     input_number(function->first_input), count_value(totals->gained),
                     count_value(totals->lost));
}

static json_t *frontier_row(const struct frontier_branch *branch)
{
    const struct module *module = branch->module;
    const struct basic_block *block = &module->cfg.blocks.items[branch->block];
    char *condition = listing_condition(module, block);
    char *source = listing_source(module, block_last_address(block));
    char *verdict = listing_verdict(branch);
    json_t *row = json_pack("[o o s s? s o b o I]", count_value(branch->block),
                            address_value(block_last_address(block)), condition, source, verdict,
                            count_value(branch->behind), branch->at_least,
                            count_value(module->blocks[branch->block].hits),
                            input_number(module->blocks[branch->block].first_input));
    free(condition);
    free(source);
    free(verdict);
    return row;
}

static void write_module(const struct report *report, const struct module *module, FILE *out)
{
    put_members(out, module_value(report, module));
    fputs(",\"functions\":[", out);
    for (uint32_t i = 0; i < module->cfg.functions.count; i++)
        put_item(out, i, function_row(module, i));
    fputs("],\"frontier\":[", out);
    for (uint32_t i = 0, written = 0; i < report->frontier.count; i++)
        if (report->frontier.items[i].module == module)
            put_item(out, written++, frontier_row(&report->frontier.items[i]));
    fputs("]}", out);
}

static void write_overview(const struct report *report, FILE *out)
{
    fputs(DATA_ELEMENT "\"report\">", out);
    put_members(out, overview_value(report));
    put_notable_inputs(out, report);
    fputs(",\"modules\":[", out);
    for (uint32_t i = 0; i < report->modules.count; i++) {
        fputs(i ? "," : "", out);
        write_module(report, report->modules.items[i], out);
    }
    fputs("]}</script>\n", out);
}

static void write_texts(const struct page *page)
{
    size_t written = 0;
    fputs(DATA_ELEMENT "\"texts\">[", page->out);
    for (void *it = json_object_iter(page->texts); it; it = json_object_iter_next(page->texts, it))
        put_item(page->out, written++, json_string(json_object_iter_key(it)));
    fputs("]</script>\n", page->out);
}

void write_html(const struct report *report, FILE *out)
{
    struct page page = {.out = out, .texts = allocated(json_object())};
    fprintf(out, "%s<style>\n%s</style>\n", page_start, page_style);
    write_overview(report, out);
    for (uint32_t i = 0; i < report->modules.count; i++)
        write_code(&page, report->modules.items[i], i);
    write_texts(&page);
    fprintf(out, "<script type=\"module\">\n%s%s%s%s</script>\n", page_script, page_views,
            page_code_view, page_main);
    json_decref(page.texts);
}
