#include "d/consumer/output.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "d/consumer/print_typed.h"
#include "d/providers/notice.h"

enum {
    FLUSH_SIZE = 1 << 16,
    INDENT_LIMIT = 1 << 16,
    FLOW_WIDTH = 41
};

/* What flowindent knows of one thread. */
struct flow {
    int indent;
    uint32_t probe, enabling; /* of its last record */
};

void d_output_init(struct d_output *output)
{
    output->aggregates = d_aggregates_new(output->program);
    output->text = g_string_new(NULL);
    output->is_terminal = isatty(fileno(output->file));
    output->flows = g_hash_table_new_full(NULL, NULL, NULL, g_free);
}

static FILE *current_file(const struct d_output *output)
{
    return output->reopened ? output->reopened : output->file;
}

void d_output_flush(struct d_output *output)
{
    GString *text = output->text;
    FILE *file = current_file(output);
    if (text->len && (fwrite(text->str, text->len, 1, file) != 1 || fflush(file)))
        output->write_error = errno;
    g_string_truncate(text, 0);
}

static struct d_printer printer_of(const struct d_output *output, const struct d_origin *origin)
{
    return (struct d_printer){output->text, &output->program->options, origin,
                              output->is_terminal ? output->program->control_texts : NULL};
}

bool d_output_finish(struct d_output *output, const struct d_exec *exec, GError **error)
{
    struct d_origin origin = d_output_origin(output, exec);
    g_string_append_c(output->text, '\n');
    struct d_printer printer = printer_of(output, &origin);
    d_aggregates_print_rest(output->aggregates, &printer);
    d_output_flush(output);
    if (output->write_error)
        g_set_error(error, D_ERROR, 0, "failed to write the output: %s",
                    g_strerror(output->write_error));
    return !output->write_error;
}

void d_output_clear(struct d_output *output)
{
    g_clear_pointer(&output->reopened, fclose);
    d_aggregates_free(output->aggregates);
    g_string_free(output->text, true);
    g_hash_table_unref(output->flows);
}

static bool is_named(const struct d_probe *probe, const char *word)
{
    const char *name = probe->names[PART_NAME], *last = strrchr(name, '-');
    return g_str_equal(last ? last + 1 : name, word);
}

/* Of several clauses on one probe, only the first entry and the last return get the arrow. */
static void print_flow(struct d_output *output, const struct script_record *record,
                       const struct d_probe *probe, bool continues)
{
    struct flow *flow = g_hash_table_lookup(output->flows, GINT_TO_POINTER(record->tid));
    if (!flow) {
        flow = g_new0(struct flow, 1);
        g_hash_table_insert(output->flows, GINT_TO_POINTER(record->tid), flow);
    }
    bool repeats = flow->probe == record->probe && flow->enabling < record->enabling;
    bool enters = is_named(probe, "entry") && !repeats;
    bool returns = is_named(probe, "return") && !continues;
    bool is_syscall = g_str_equal(probe->names[PART_PROVIDER], "syscall");

    flow->indent -= returns && flow->indent ? 2 : 0;
    g_autofree char *field =
        g_strdup_printf("%*s%s%s%s%s", MIN(flow->indent, INDENT_LIMIT), "",
                        enters    ? (is_syscall ? " => " : " -> ")
                        : returns ? (is_syscall ? " <= " : " <- ")
                                  : "| ",
                        probe->names[PART_FUNCTION], enters || returns ? "" : ":",
                        enters || returns ? "" : probe->names[PART_NAME]);
    g_string_append_printf(output->text, "%3u %-*s ", record->cpu, FLOW_WIDTH, field);
    *flow = (struct flow){flow->indent + (enters ? 2 : 0), record->probe, record->enabling};
}

static void print_probe(struct d_output *output, const struct script_record *record,
                        const struct d_probe *probe, bool continues)
{
    const struct d_options *options = &output->program->options;
    if (options->quiet && !options->flowindent)
        return;
    if (!output->has_heading && options->flowindent)
        g_string_append_printf(output->text, "CPU %-*s\n", FLOW_WIDTH, "FUNCTION");
    else if (!output->has_heading)
        g_string_append_printf(output->text, "CPU %6s %32s\n", "ID", "FUNCTION:NAME");
    output->has_heading = true;

    if (options->flowindent) {
        print_flow(output, record, probe, continues);
        return;
    }
    g_autofree char *name =
        g_strconcat(probe->names[PART_FUNCTION], ":", probe->names[PART_NAME], NULL);
    g_string_append_printf(output->text, "%3u %6u %32s ", record->cpu, probe->id, name);
}

static bool report_fault(struct d_output *output, const struct script_record *record,
                         const struct d_probe *probe)
{
    struct script_fault_report report;
    if (record->words * sizeof(uint64_t) < sizeof *record + sizeof report)
        return false;
    if (output->program->options.noerror)
        return true;
    memcpy(&report, record + 1, sizeof report);
    g_autofree char *fault =
        record->fault == FAULT_BAD_ADDRESS
            ? g_strdup_printf("invalid address (0x%" PRIx64 ")", report.value)
            : g_strdup(record->fault == FAULT_DIVISION_BY_ZERO ? "divide-by-zero"
                       : record->fault == FAULT_NO_SCRATCH     ? "out of scratch space"
                       : record->fault == FAULT_NO_ARGUMENT
                           ? "argument optimized out or not locatable"
                           : "illegal operation");
    g_autofree char *where =
        report.action ? g_strdup_printf("action #%" PRIu64, report.action) : g_strdup("predicate");
    d_output_flush(output);
    d_notice("error on enabled probe ID %u (ID %u: %s:%s:%s:%s): %s in %s at DIF offset %" PRIu64,
             probe->first_epid + record->enabling, probe->id, probe->names[0], probe->names[1],
             probe->names[2], probe->names[3], fault, where, report.offset);
    return true;
}

static void reopen(struct d_output *output, const char *path)
{
    FILE *file = *path ? fopen(path, "ae") : NULL;
    if (*path && !file) {
        d_notice("couldn't freopen() \"%s\": %s", path, g_strerror(errno));
        return;
    }
    g_clear_pointer(&output->reopened, fclose);
    output->reopened = file;
    output->is_terminal = isatty(fileno(current_file(output)));
}

static void run_formatted(struct d_output *output, struct d_printer printer,
                          const struct d_action *action, const struct d_value *values)
{
    g_autoptr(GString) text = printer.text = g_string_new(NULL);
    printer.control_texts = NULL;
    d_print_format(&printer, action->format, action->values, values, NULL, NULL);
    d_output_flush(output);
    if (action->kind == ACTION_FREOPEN)
        reopen(output, text->str);
    else if (system(text->str) < 0)
        d_notice("failed to run '%s': %s", text->str, g_strerror(errno));
}

static void truncate_file(struct d_output *output)
{
    d_output_flush(output);
    /* A terminal or a pipe cannot be truncated, and DTrace says nothing of it. */
    if (!ftruncate(fileno(current_file(output)), 0))
        rewind(current_file(output));
}

static void set_option(struct d_output *output, const char *name, const char *value)
{
    g_autoptr(GError) error = NULL;
    if (!d_options_set(&output->program->options, name, value, true, &error))
        d_notice("couldn't set option \"%s\" to \"%s\": %s", name, value ? value : "1",
                 error->message);
}

static void end_speculation(struct d_output *output, struct d_exec *exec, uint32_t id, bool commits)
{
    g_autoptr(GArray) held = NULL;
    if (!g_hash_table_steal_extended(exec->speculations, GUINT_TO_POINTER(id), NULL,
                                     (void **)&held))
        return;
    for (guint at = 0; commits && at < held->len;) {
        struct script_record *record = (void *)&g_array_index(held, uint64_t, at);
        record->speculation = 0;
        d_output_record(output, exec, record, false);
        at += record->words;
    }
}

static void hold(struct d_output *output, struct d_exec *exec, const struct script_record *record)
{
    void *id = GUINT_TO_POINTER(record->speculation);
    GArray *held = g_hash_table_lookup(exec->speculations, id);
    if (!held) {
        held = g_array_new(false, false, sizeof(uint64_t));
        g_hash_table_insert(exec->speculations, id, held);
    }
    if ((held->len + record->words) * 8ll > output->program->options.specsize)
        __atomic_fetch_add(&exec->state->drops[DROP_SPECULATIVE_RECORD], 1, __ATOMIC_RELAXED);
    else
        g_array_append_vals(held, record, record->words);
}

static void act(struct d_output *output, struct d_exec *exec, const struct d_action *action,
                const struct d_value *values)
{
    struct d_origin origin = d_output_origin(output, exec);
    struct d_printer printer = printer_of(output, &origin);
    bool has_second = action->value_count > 1;

    switch (action->kind) {
    case ACTION_NOTHING:
        break;
    case ACTION_TRACE:
        d_print_traced(&printer, action->values[0], values);
        break;
    case ACTION_TRACEMEM:
        d_print_dump(&printer, values[0].bytes,
                     MIN(values[0].length, has_second ? values[1].integer : SIZE_MAX));
        break;
    case ACTION_PRINT:
        d_print_typed(output->text, action->values[0], values);
        break;
    case ACTION_PRINTF:
        d_print_format(&printer, action->format, action->values, values, NULL, NULL);
        break;
    case ACTION_SYSTEM:
    case ACTION_FREOPEN:
        run_formatted(output, printer, action, values);
        break;
    case ACTION_FTRUNCATE:
        truncate_file(output);
        break;
    case ACTION_SETOPT:
        set_option(output, values[0].bytes, has_second ? values[1].bytes : NULL);
        break;
    case ACTION_COMMIT:
    case ACTION_DISCARD:
        end_speculation(output, exec, values[0].integer, action->kind == ACTION_COMMIT);
        break;
    default:
        output->merge(output->self, values[0].integer);
        d_aggregates_act(output->aggregates, action,
                         has_second ? d_type_narrow(action->values[1], values[1].integer) : 0,
                         &printer);
    }
}

/* A clause that only commits or discards has no line of its own. */
static bool run_actions(struct d_output *output, struct d_exec *exec,
                        const struct script_record *record, const struct d_probe *probe,
                        bool continues)
{
    const GPtrArray *actions = output->program->actions;
    struct d_origin origin = d_output_origin(output, exec);
    struct d_reader reader = {(const uint64_t *)(record + 1),
                              (const uint64_t *)record + record->words, &origin};
    bool has_line = false, is_whole = true;

    while (reader.next < reader.end && (is_whole = *reader.next < actions->len)) {
        const struct d_action *action = actions->pdata[*reader.next++];
        g_autofree struct d_value *values = g_new(struct d_value, action->value_count + 1);
        if (!(is_whole = d_values_read(&reader, action->values, action->value_count, values)))
            break;
        if (!has_line && action->kind != ACTION_COMMIT && action->kind != ACTION_DISCARD) {
            print_probe(output, record, probe, continues);
            has_line = true;
        }
        act(output, exec, action, values);
        d_values_clear(values, action->value_count);
    }
    if (has_line && !output->program->options.quiet)
        g_string_append_c(output->text, '\n');
    if (output->text->len >= FLUSH_SIZE)
        d_output_flush(output);
    return is_whole;
}

bool d_output_record(struct d_output *output, struct d_exec *exec,
                     const struct script_record *record, bool continues)
{
    const struct d_probe *probe = d_probes_find(output->probes, record->probe);
    if (!probe || record->speculation > output->program->options.nspec)
        return false;
    if (record->fault)
        return report_fault(output, record, probe);
    if (!record->speculation)
        return run_actions(output, exec, record, probe, continues);
    hold(output, exec, record);
    return true;
}
