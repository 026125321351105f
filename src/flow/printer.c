#include "flow/printer.h"

#include <inttypes.h>

#include "views/json_text.h"
#include "views/units.h"

/* Deeper calls show their depth as a number, so that lines stay short. */
enum {
    MAX_INDENT = 40,
    INDENT_COLUMNS = 2
};

#define TEXT_COLUMNS "%7s %9s %9s %9s %9s  "

static char *quoted(const char *text)
{
    json_t *string = json_text(text);
    char *json = json_dumps(string, JSON_ENCODE_ANY);
    json_decref(string);
    return json;
}

static const char *printed_name(const struct flow_printer *printer, struct flow_function *function)
{
    if (function->printed)
        return function->printed;
    if (printer->format == FLOW_TEXT)
        return function->printed = terminal_escape(function->name);
    g_autofree char *name = quoted(function->name);
    g_autofree char *module = quoted(function->module);
    return function->printed = g_strdup_printf("\"name\":%s,\"cat\":%s", name, module);
}

static struct units stamp_of(uint64_t ns)
{
    struct units stamp;
    g_snprintf(stamp.text, sizeof stamp.text, "at %" PRIu64 ".%09u s", ns / 1000000000,
               (unsigned)(ns % 1000000000));
    return stamp;
}

static void print_text(struct flow_printer *printer, const struct flow_line *line,
                       const struct flow_times *times)
{
    FILE *out = printer->terminal.out;
    if (!printer->lines++)
        terminal_printf(&printer->terminal, TERMINAL_BOLD, TEXT_COLUMNS "FUNCTION\n", "TID",
                        "WALL INCL", "WALL EXCL", "CPU INCL", "CPU EXCL");
    if (times)
        fprintf(out, "%7d %9s %9s %9s %9s  ", line->tid, units_time(times->wall_incl_ns).text,
                units_time(times->wall_excl_ns).text, units_time(times->cpu_incl_ns).text,
                units_time(times->cpu_excl_ns).text);
    else
        fprintf(out, "%7d %39s  ", line->tid, stamp_of(line->clock_ns).text);
    fprintf(out, "%*s", (int)MIN(line->depth, MAX_INDENT) * INDENT_COLUMNS, "");
    if (line->depth > MAX_INDENT)
        fprintf(out, "[%u] ", line->depth);
    fputs(times ? "<- " : "-> ", out);
    fputs(printed_name(printer, line->function), out);
    if (line->note)
        fprintf(out, " (%s)", line->note);
    fputc('\n', out);
}

static void print_event(struct flow_printer *printer, const struct flow_line *line,
                        const struct flow_times *times)
{
    FILE *out = printer->terminal.out;
    fprintf(out, "%s\n{\"ph\":\"%c\",\"pid\":%d,\"tid\":%d,\"ts\":%" PRIu64 ".%03u,%s",
            printer->lines++ ? "," : "{\"displayTimeUnit\":\"ns\",\"traceEvents\":[",
            times ? 'E' : 'B', line->pid, line->tid, line->at_ns / 1000,
            (unsigned)(line->at_ns % 1000), printed_name(printer, line->function));
    if (times)
        fprintf(out,
                ",\"args\":{\"wall_incl_ns\":%" PRId64 ",\"wall_excl_ns\":%" PRId64
                ",\"cpu_incl_ns\":%" PRId64 ",\"cpu_excl_ns\":%" PRId64 ",\"end\":\"%s\"}",
                times->wall_incl_ns, times->wall_excl_ns, times->cpu_incl_ns, times->cpu_excl_ns,
                line->note ? line->note : "returned");
    fputc('}', out);
}

void flow_print_entry(struct flow_printer *printer, const struct flow_line *line)
{
    (printer->format == FLOW_TEXT ? print_text : print_event)(printer, line, NULL);
}

void flow_print_return(struct flow_printer *printer, const struct flow_line *line,
                       struct flow_times times)
{
    (printer->format == FLOW_TEXT ? print_text : print_event)(printer, line, &times);
}

void flow_print_end(struct flow_printer *printer)
{
    if (printer->format == FLOW_CHROME)
        fputs(printer->lines ? "\n]}\n" : "{\"traceEvents\":[]}\n", printer->terminal.out);
}
