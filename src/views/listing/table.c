#include "views/listing/print.h"

struct row {
    const char *module, *name;
    const char *file, *inlined, *call_file, *source, *remarks;
    const char *bytes, *instruction, *kind, *target_name;
    int64_t line, call_line, address, target, hot;
    int64_t cpu_ns, self_cpu_ns, samples;
    int64_t executed, taken, not_taken, instructions;
};

enum {
    IN_SOURCE = 1 << LISTING_SOURCE,
    IN_DISASSEMBLY = 1 << LISTING_DISASSEMBLY,
    IN_BOTH = IN_SOURCE | IN_DISASSEMBLY,
};

#define FIELD(field, kind)                                                                         \
    {                                                                                              \
        G_STRINGIFY(field), G_STRINGIFY(field), kind, offsetof(struct row, field), NULL            \
    }

/* docs/listings.md says what each means. */
static const struct {
    unsigned forms;
    struct column column;
} fields[] = {
    {IN_BOTH, FIELD(module, COLUMN_PATH)},
    {IN_BOTH, FIELD(name, COLUMN_TEXT)},
    {IN_DISASSEMBLY, FIELD(address, COLUMN_ID)},
    {IN_DISASSEMBLY, FIELD(bytes, COLUMN_TEXT)},
    {IN_DISASSEMBLY, FIELD(instruction, COLUMN_TEXT)},
    {IN_DISASSEMBLY, FIELD(kind, COLUMN_TEXT)},
    {IN_DISASSEMBLY, FIELD(target, COLUMN_ID)},
    {IN_DISASSEMBLY, FIELD(target_name, COLUMN_TEXT)},
    {IN_BOTH, FIELD(file, COLUMN_PATH)},
    {IN_BOTH, FIELD(line, COLUMN_ID)},
    {IN_BOTH, FIELD(inlined, COLUMN_TEXT)},
    {IN_DISASSEMBLY, FIELD(call_file, COLUMN_PATH)},
    {IN_DISASSEMBLY, FIELD(call_line, COLUMN_ID)},
    {IN_BOTH, FIELD(hot, COLUMN_ID)},
    {IN_BOTH, FIELD(cpu_ns, COLUMN_TIME)},
    {IN_SOURCE, FIELD(self_cpu_ns, COLUMN_TIME)},
    {IN_BOTH, FIELD(samples, COLUMN_COUNT)},
    {IN_BOTH, FIELD(executed, COLUMN_COUNT)},
    {IN_DISASSEMBLY, FIELD(taken, COLUMN_COUNT)},
    {IN_DISASSEMBLY, FIELD(not_taken, COLUMN_COUNT)},
    {IN_SOURCE, FIELD(instructions, COLUMN_COUNT)},
    {IN_BOTH, FIELD(source, COLUMN_TEXT)},
    {IN_SOURCE, FIELD(remarks, COLUMN_TEXT)},
};

struct table *listing_table_new(const struct listing_printer *printer, enum table_format format)
{
    struct table *table = table_new(printer->terminal.out, format);
    for (size_t i = 0; i < G_N_ELEMENTS(fields); i++)
        if (fields[i].forms & 1 << printer->form)
            table_add_column(table, &fields[i].column, TABLE_FIXED);
    return table;
}

static char *join_remarks(const GArray *remarks)
{
    if (!remarks)
        return NULL;
    GString *text = g_string_new(NULL);
    for (unsigned i = 0; i < remarks->len; i++) {
        struct listing_remark remark = g_array_index(remarks, struct listing_remark, i);
        g_string_append_printf(text, "%s%s: %s [%s]", i ? " | " : "", remark.kind, remark.text,
                               remark.pass);
    }
    return g_string_free(text, FALSE);
}

static void add_line(struct table *table, struct row row, const struct listing_line *line)
{
    g_autofree char *remarks = join_remarks(line->remarks);
    row.line = line->number;
    row.hot = line->hot;
    row.cpu_ns = line->cpu_ns;
    row.self_cpu_ns = line->self_cpu_ns;
    row.samples = line->samples;
    row.executed = line->executed;
    row.instructions = line->instructions;
    row.source = line->text;
    row.remarks = remarks;
    table_add_row(table, &row, TERMINAL_PLAIN);
}

static void add_instruction(struct table *table, struct lister *lister, struct row row,
                            const struct listing_instruction *instruction)
{
    g_autoptr(GString) bytes = g_string_new(NULL);
    for (uint32_t i = 0; i < instruction->size; i++)
        g_string_append_printf(bytes, "%s%02x", i ? " " : "", instruction->bytes[i]);
    row.address = instruction->address;
    row.bytes = bytes->str;
    row.instruction = instruction->text;
    row.kind = instruction->kind;
    row.target = instruction->target ? (int64_t)instruction->target : PROFILE_UNKNOWN;
    row.target_name = instruction->target_name;
    row.file = lister_path(lister, instruction->file);
    row.line = instruction->line ? (int64_t)instruction->line : PROFILE_UNKNOWN;
    row.inlined = instruction->inlined;
    row.call_file = lister_path(lister, instruction->call_file);
    row.call_line = instruction->call_line ? (int64_t)instruction->call_line : PROFILE_UNKNOWN;
    row.hot = instruction->hot;
    row.cpu_ns = instruction->cpu_ns;
    row.samples = instruction->samples;
    row.executed = instruction->executed;
    row.taken = instruction->taken;
    row.not_taken = instruction->not_taken;
    row.source = lister_line(lister, instruction->file, instruction->line);
    table_add_row(table, &row, TERMINAL_PLAIN);
}

void listing_table_add(struct table *table, const struct listing_printer *printer,
                       const struct listing *listing)
{
    const struct profile_function *function =
        profile_function_at(printer->profile, listing->function);
    struct row row = {.module = profile_module_at(printer->profile, function->module)->path,
                      .name = function->name};
    if (printer->form == LISTING_DISASSEMBLY) {
        for (unsigned i = 0; i < listing->instructions->len; i++)
            add_instruction(table, printer->lister, row, listing_instruction_at(listing, i));
        return;
    }
    for (unsigned i = 0; i < listing->sections->len; i++) {
        const struct listing_section *section = listing_section_at(listing, i);
        row.file = lister_path(printer->lister, section->file);
        row.inlined = section->inlined;
        for (unsigned j = 0; j < section->lines->len; j++) {
            const struct listing_line *line = listing_line_at(section, j);
            /* A line where a method starts is that method's, so that rows add up by name. */
            row.name = line->function == PROFILE_NONE
                           ? function->name
                           : profile_function_at(printer->profile, line->function)->name;
            add_line(table, row, line);
        }
    }
}
