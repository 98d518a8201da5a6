/* Sorts each run's edges into the modules that they are in. */
#include "report/report.h"
#include "report/text.h"

#include <libgen.h>
#include <stdio.h>
#include <string.h>

struct run {
    struct report *report;
    ptedge_image *image;
    ARRAY(struct ptedge_edge) edges;
    struct module *last;
};

static struct module *find_module(const struct report *report, uint64_t identity, bool has_path)
{
    for (uint32_t i = 0; i < report->modules.count; i++) {
        struct module *module = report->modules.items[i];
        if (module->identity == identity && (module->path != NULL) == has_path)
            return module;
    }
    return NULL;
}

static struct module *new_module(struct report *report, uint64_t identity)
{
    struct module *module = zeroed(1, sizeof *module);
    module->identity = identity;
    PUSH(report->modules, module);
    return module;
}

static bool is_wanted(const struct report *report, const char *path)
{
    return !report->wants || report->wants(report->wants_context, path);
}

/* perf's build-id cache keeps a file as CACHE/PATH/BUILD_ID/elf. */
static char *known_path(const struct module *module)
{
    char *real = module->build_id ? realpath(module->path, NULL) : NULL;
    char *folder = real ? dirname(real) : NULL;
    const char *leaf = strrchr(module->path, '/');
    bool cached = folder && leaf && strcmp(basename(folder), module->build_id) == 0 &&
                  (strcmp(leaf, "/elf") == 0 || strcmp(leaf, "/vdso") == 0);
    char *path = allocated(strdup(cached ? dirname(folder) : module->path));
    free(real);
    return path;
}

static struct module *file_module(struct report *report, const struct ptedge_module *file)
{
    struct module *module = find_module(report, file->identity, true);
    if (module)
        return module;
    module = new_module(report, file->identity);
    module->path = allocated(strdup(file->path));
    if (file->build_id_size)
        module->build_id = zeroed(2 * file->build_id_size + 1, 1);
    for (size_t i = 0; i < file->build_id_size; i++)
        sprintf(module->build_id + 2 * i, "%02x", file->build_id[i]);
    module->known_as = known_path(module);
    struct error error;
    if (!is_wanted(report, module->known_as) ||
        ((module->binary = binary_open_module(file, &error)) &&
         binary_read_symbols(module->binary, &error)))
        return module;
    if (error.code == ERROR_NO_MEMORY)
        out_of_memory();
    text_warn("%s, so the report leaves it out", error.text);
    return module;
}

void report_add_module(struct report *report, const struct ptedge_module *module)
{
    file_module(report, module);
}

static struct module *raw_module(struct run *run, uint64_t address)
{
    struct module *module = find_module(run->report, address >> 32, false);
    bool is_new = !module;
    if (is_new) {
        module = new_module(run->report, address >> 32);
        if (is_wanted(run->report, ""))
            module->binary = binary_new_raw(PTEDGE_MODE_64);
    }
    if (module->binary && !binary_code_at(module->binary, address))
        module_load_raw(module, run->image);
    if (module->binary && is_new)
        module->binary->mode = module_guess_mode(module, run->edges.items, run->edges.count);
    return module;
}

static struct module *module_at(struct run *run, const struct ptedge_location *location)
{
    if (!location->module)
        return raw_module(run, location->address);
    if (!run->last || run->last->identity != location->module->identity)
        run->last = file_module(run->report, location->module);
    return run->last;
}

static void count_edge(struct run *run, const struct ptedge_edge *edge)
{
    struct module *module = module_at(run, &edge->to);
    if (!module->binary)
        return;
    enum arrival arrival = ARRIVAL_BRANCH;
    if (edge->kind == PTEDGE_EDGE_START)
        arrival = ARRIVAL_START;
    else if (edge->kind == PTEDGE_EDGE_STOP)
        arrival = ARRIVAL_STOP;
    else if (edge->kind != PTEDGE_EDGE_RETURN && module_at(run, &edge->from) != module)
        arrival = ARRIVAL_FOREIGN;
    else if (edge->kind == PTEDGE_EDGE_CONDITIONAL || edge->kind == PTEDGE_EDGE_INDIRECT)
        counts_branch(&module->counts, edge->from.offset, edge->to.offset, edge->count);
    counts_arrive(&module->counts, module->binary, edge->to.offset, arrival, edge->count);
}

static void keep_edge(void *context, const struct ptedge_edge *edge)
{
    struct run *run = context;
    PUSH(run->edges, *edge);
}

void report_add_run(struct report *report, uint32_t input, ptedge_coverage *decoder,
                    ptedge_image *image)
{
    struct run run = {.report = report, .image = image};
    if (ptedge_coverage_edges(decoder, keep_edge, &run) != PTEDGE_OK)
        out_of_memory();
    for (uint32_t i = 0; i < run.edges.count; i++)
        count_edge(&run, &run.edges.items[i]);
    ARRAY_FREE(run.edges);

    bool *incomplete = &report->inputs.items[input].incomplete;
    *incomplete |= trace_has_holes(decoder);
    for (uint32_t i = 0; i < report->modules.count; i++) {
        struct module *module = report->modules.items[i];
        if (report->inputs.items[input].outcome == OUTCOME_HUNG)
            counts_enter_endless_loops(&module->counts, module->binary);
        counts_end_run(&module->counts, module->binary, input, !*incomplete);
    }
}
