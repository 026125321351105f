/* The steps from an ELF file to a plan. */
#include "patch/machine.h"
#include "patch/x86_64/output/writer.h"
#include "symbols/go_table.h"

static void code_init(struct code *code, struct binary *binary, const struct plan_options *options)
{
    *code = (struct code){
        .binary = binary,
        .options = options,
        .fixed_address = binary_header(binary)->e_type == ET_EXEC,
        .landing_pads = g_array_new(FALSE, FALSE, sizeof(uint64_t)),
        .tables = g_hash_table_new(NULL, NULL),
        .ranges = g_array_new(FALSE, FALSE, sizeof(struct code_range)),
        .functions = g_array_new(FALSE, FALSE, sizeof(struct function)),
        .crossings = g_array_new(FALSE, FALSE, sizeof(struct crossing)),
        .syscalls = g_array_new(FALSE, FALSE, sizeof(uint32_t)),
        .watched_calls = g_array_new(FALSE, FALSE, sizeof(struct event_site)),
        .stack_jumps = g_array_new(FALSE, FALSE, sizeof(struct event_site)),
        .signal_returns = g_array_new(FALSE, FALSE, sizeof(uint32_t)),
        .alias_sites = g_array_new(FALSE, FALSE, sizeof(uint32_t)),
        .probes = g_array_new(FALSE, FALSE, sizeof(struct event_site)),
    };
    ZydisDecoderInit(&code->decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
}

static void code_clear(struct code *code)
{
    GArray *arrays[] = {code->pointers,       code->landing_pads, code->ranges,
                        code->functions,      code->crossings,    code->syscalls,
                        code->watched_calls,  code->stack_jumps,  code->probes,
                        code->signal_returns, code->alias_sites};
    for (size_t i = 0; i < G_N_ELEMENTS(arrays); i++)
        g_clear_pointer(&arrays[i], g_array_unref);
    g_hash_table_unref(code->tables);
    symbol_table_free(code->symbols);
    g_free(code->range_index);
    g_free(code->cells);
    g_free(code->names_scratch);
    g_free(code->bytes);
}

static const char *reason_to_leave_alone(const struct binary *binary)
{
    uint64_t value;
    if (go_table_is_go(binary))
        return "it is written in Go, whose runtime moves stacks and reads its own code";
    if (binary_dynamic_value(binary, DT_TEXTREL, &value) ||
        (binary_dynamic_value(binary, DT_FLAGS, &value) && (value & DF_TEXTREL)))
        return "it has text relocations";
    return NULL;
}

static void find_probes(struct code *code)
{
    for (size_t i = 0; i < code->options->probe_count; i++) {
        struct event_site site = {code_place(code, code->options->probes[i]), i};
        if (ranges_function(code, site.at) && code_has(code, site.at, MARK_CODE))
            g_array_append_val(code->probes, site);
    }
    g_array_sort(code->probes, tables_compare);
}

static void limit_levels(struct code *code)
{
    enum level wanted = code->options->essentials_only ? LEVEL_ESSENTIAL
                        : code->options->instructions  ? LEVEL_COUNTED
                                                       : LEVEL_HOOKED;
    for (size_t i = 0; i < code->functions->len; i++)
        code_function(code, i)->level = MIN(code_function(code, i)->level, wanted);
}

static const char *describe_failure(const struct layout *layout, uint32_t at)
{
    const struct code *code = layout->code;
    if (code_has(code, at, MARK_FIXED))
        return "an instruction that needs a hook must stay as it is";
    if (at == code_range(code, ranges_function(code, at)->range)->start ||
        layout_has(layout, at, STATE_ENTER))
        return "there is no room for a jump at its entry";
    return "there is no room for a jump at one of its exits";
}

/* Asks for less of each function in which something could not be placed. */
static void lower_levels(const struct layout *layout)
{
    g_autoptr(GHashTable) lowered = g_hash_table_new(NULL, NULL);
    for (size_t i = 0; i < layout->failures->len; i++) {
        uint32_t at = g_array_index(layout->failures, uint32_t, i);
        struct function *function = ranges_function(layout->code, at);
        if (function && function->level != LEVEL_UNTOUCHED && g_hash_table_add(lowered, function)) {
            if (function->level == LEVEL_HOOKED && !function->refusal)
                function->refusal = describe_failure(layout, at);
            function->level--;
        }
    }
    if (!g_hash_table_size(lowered))
        g_error("a patch in %s belongs to no function", binary_name(layout->code->binary));
}

/* Giving up on one function changes the room that its neighbours have, so all starts again. */
static void find_layout(struct code *code, struct layout *layout)
{
    for (;;) {
        layout_init(layout, code);
        hooks_place(layout);
        patch_jumps_place(layout);
        if (!layout->failures->len)
            return;
        lower_levels(layout);
        layout_clear(layout);
    }
}

/* A thread or process that began unseen would share its parent's call stack. */
static bool misses_new_tasks(const struct code *code)
{
    for (size_t i = 0; i < code->watched_calls->len; i++) {
        struct event_site site = g_array_index(code->watched_calls, struct event_site, i);
        if (syscalls_makes_task(site.value) &&
            ranges_function(code, site.at)->level == LEVEL_UNTOUCHED)
            return true;
    }
    return false;
}

static void write_stubs(const struct layout *layout, struct draft *draft)
{
    struct writer writer;
    writer_init(&writer, layout, draft);
    clones_choose(&writer);
    moved_write(&writer);
    clones_write(&writer);
    detours_write(&writer);
    writer_resolve(&writer);
    patches_write(&writer);
    writer_clear(&writer);
}

/* Returns why the module cannot be patched, or NULL. */
static const char *plan_patches(struct code *code, struct draft *draft)
{
    conventions_apply(code);
    syscalls_find(code);
    stack_jumps_find(code);
    find_probes(code);
    liveness_find_careful(code);
    tail_jumps_record(code, draft);
    limit_levels(code);
    aliases_find_sites(code);
    if (!code->options->essentials_only && !code->options->events_only)
        scratch_find_free(code);

    struct layout layout;
    find_layout(code, &layout);
    bool misses = misses_new_tasks(code);
    if (!misses) {
        write_stubs(&layout, draft);
        counters_record(&layout, draft);
    }
    layout_clear(&layout);
    return misses ? "there is no room to hook a system call that starts a thread or process" : NULL;
}

static uint32_t end_of(const struct code *code, const struct code_range *range)
{
    uint32_t end = range->end;
    while (range->source == RANGE_OPEN && range_is_decoded(range) && end > range->start + 1 &&
           !code_has(code, end - 1, MARK_CODE | MARK_INSIDE))
        end--;
    return end;
}

static void record_functions(const struct code *code, struct draft *draft)
{
    FOR_EACH_RANGE(range, code)
    {
        const struct code_range *next = code_range(code, range->next_part);
        struct range_row row = {range->start, end_of(code, range), range->function,
                                next ? next->start : NONE};
        if (range->function != NONE)
            g_array_append_val(draft->tables[TABLE_RANGES], row);
    }
    uint32_t module_refusal = draft_summary(draft)->refusal;
    for (size_t i = 0; i < code->functions->len; i++) {
        const struct function *function = code_function(code, i);
        const struct code_range *head = code_range(code, function->range);
        bool not_counted = code->options->instructions && function->level != LEVEL_COUNTED;
        struct function_row row = {
            .start = head->start,
            .size = end_of(code, head) - head->start,
            .name = draft_string(draft, function->symbol ? function->symbol->name : NULL),
            .refusal = module_refusal ? module_refusal : draft_string(draft, function->refusal),
            .flags = function->flags | (not_counted ? PLAN_NOT_COUNTED : 0),
        };
        g_array_append_val(draft->tables[TABLE_FUNCTIONS], row);
    }
}

/* An alias is counted and closed by the hooks of the function whose code it shares. */
static void record_aliases(const struct code *code, struct draft *draft)
{
    for (uint32_t i = 0; i < code->functions->len; i++) {
        const struct function *function = code_function(code, i);
        if (!function->alias)
            continue;
        struct function_row row =
            g_array_index(draft->tables[TABLE_FUNCTIONS], struct function_row, i);
        row.name = draft_string(draft, function->alias_symbol->name);
        row.flags = (row.flags & ~PLAN_NOT_COUNTED) | PLAN_ALIAS;
        g_array_append_val(draft->tables[TABLE_FUNCTIONS], row);
        draft_edge(draft, TABLE_NEEDS, function->alias, i);
        draft_edge(draft, TABLE_TAIL_JUMPS, function->alias, i);
    }
}

void machine_plan(struct binary *binary, const struct plan_options *options, struct draft *draft)
{
    g_array_set_size(draft->tables[TABLE_STUBS], sizeof(struct stub_table));
    g_array_set_size(draft->tables[TABLE_PROBES], options->probe_count);
    struct code code;
    code_init(&code, binary, options);
    if (ranges_read(&code)) {
        if (options->essentials_only && options->never_chosen)
            skim_ranges(&code);
        decode_all(&code);
        flow_trace(&code);
        functions_find(&code);
        const char *refusal = reason_to_leave_alone(binary);
        refusal = refusal ? refusal : plan_patches(&code, draft);
        draft_summary(draft)->base = code.base;
        draft_summary(draft)->refusal = draft_string(draft, refusal);
        record_functions(&code, draft);
        record_aliases(&code, draft);
        if (options->progress)
            options->progress(binary_name(binary), code.ranges->len, code.ranges->len);
    }
    code_clear(&code);
}
