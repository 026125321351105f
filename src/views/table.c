#include "views/table.h"

#include "views/json_text.h"
#include "views/names.h"
#include "views/units.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

enum {
    GAP = 2,
    AMPLE_WIDTH = 48,   /* spare columns go before an elastic one is cut below this */
    ROOMY_WIDTH = 24,   /* and optional ones before it is cut below this */
    CRAMPED_WIDTH = 12, /* and none is cut below this */
    WIDEST_PADDING = 60 /* with no limit on width, one long name does not push out every row */
};

struct table_column {
    struct column column;
    enum table_flags flags;
    int width;
    bool hidden;
};

struct table {
    struct terminal terminal;
    enum table_format format;
    GArray *columns;         /* struct table_column */
    GPtrArray *cells;        /* of text, row by row */
    GArray *styles;          /* of text, one for each row */
    GHashTable *path_labels; /* or NULL */
    int widest_name;         /* or 0 */
    size_t row_count;
    bool has_estimates, omits_legend, has_no_counts;
};

#define column_at(table, i) (&g_array_index((table)->columns, struct table_column, i))

struct table *table_new(FILE *out, enum table_format format)
{
    struct table *table = g_new0(struct table, 1);
    table->terminal = terminal_of(out);
    table->format = format;
    table->columns = g_array_new(FALSE, FALSE, sizeof(struct table_column));
    table->cells = g_ptr_array_new_with_free_func(g_free);
    table->styles = g_array_new(FALSE, FALSE, sizeof(enum terminal_style));
    return table;
}

void table_label_paths(struct table *table, GHashTable *labels)
{
    g_clear_pointer(&table->path_labels, g_hash_table_unref);
    table->path_labels = labels;
}

void table_has_no_counts(struct table *table)
{
    table->has_no_counts = true;
}

void table_limit_names(struct table *table, int width)
{
    table->widest_name = width;
}

void table_omit_legend(struct table *table)
{
    table->omits_legend = true;
}

void table_add_column(struct table *table, const struct column *column, enum table_flags flags)
{
    struct table_column added = {*column, flags, terminal_width_of(column->title), false};
    g_array_append_val(table->columns, added);
}

void table_write_json_text(FILE *out, const char *text)
{
    json_t *string = json_text(text);
    json_dumpf(string, out, JSON_ENCODE_ANY | JSON_ENSURE_ASCII);
    json_decref(string);
}

static void write_csv_text(FILE *out, const char *text)
{
    g_autofree char *escaped = terminal_escape(text);
    g_autoptr(GString) field = g_string_new(escaped);
    /* A spreadsheet would run these as formulas. */
    char first = escaped[strspn(escaped, " ")];
    if (first && strchr("=+-@", first))
        g_string_prepend_c(field, '\'');
    g_string_replace(field, "\"", "\"\"", 0);
    fprintf(out, strpbrk(escaped, ",;\"") ? "\"%s\"" : "%s", field->str);
}

static bool is_known(int64_t number, enum table_flags flags)
{
    return flags & TABLE_SIGNED ? number != TABLE_UNKNOWN_CHANGE : number >= 0;
}

static void write_value(const struct table *table, guint index, const void *row)
{
    const struct column *column = &column_at(table, index)->column;
    FILE *out = table->terminal.out;
    bool json = table->format == TABLE_JSON;
    if (column_is_text(column)) {
        if (column_text(column, row)) {
            (json ? table_write_json_text : write_csv_text)(out, column_text(column, row));
            return;
        }
    } else if (column->kind == COLUMN_PERCENT) {
        if (isfinite(column_percent(column, row))) {
            fprintf(out, "%.3f", column_percent(column, row));
            return;
        }
    } else if (is_known(column_number(column, row), column_at(table, index)->flags)) {
        fprintf(out, "%" PRId64, column_number(column, row));
        return;
    }
    fputs(json ? "null" : "", out);
}

static void write_csv_header(const struct table *table)
{
    for (guint i = 0; i < table->columns->len; i++)
        fprintf(table->terminal.out, "%s%s", i ? "," : "", column_at(table, i)->column.key);
    fputc('\n', table->terminal.out);
}

static void write_csv_row(const struct table *table, const void *row)
{
    if (table->row_count == 0)
        write_csv_header(table);
    for (guint i = 0; i < table->columns->len; i++) {
        fputs(i ? "," : "", table->terminal.out);
        write_value(table, i, row);
    }
    fputc('\n', table->terminal.out);
}

static void write_json_row(const struct table *table, const void *row)
{
    fputs(table->row_count ? ",\n{" : "[\n{", table->terminal.out);
    for (guint i = 0; i < table->columns->len; i++) {
        const struct column *column = &column_at(table, i)->column;
        fprintf(table->terminal.out, "%s\"%s\": ", i ? ", " : "", column->key);
        write_value(table, i, row);
    }
    fputc('}', table->terminal.out);
}

static char *format_text(const struct column *column, const char *text)
{
    const char *slash = column->kind == COLUMN_PATH ? strrchr(text, '/') : NULL;
    return terminal_escape(slash && slash[1] ? slash + 1 : text);
}

static char *format_percent(double percent, enum table_flags flags)
{
    if (isinf(percent))
        return g_strdup("new");
    return g_strconcat(flags & TABLE_SIGNED && percent > 0 ? "+" : "", units_percent(percent).text,
                       NULL);
}

static bool is_marked(enum table_flags flags, const void *row)
{
    return flags & TABLE_ESTIMABLE && ((const struct metrics_row *)row)->estimated;
}

char *table_format_cell(const struct column *column, enum table_flags flags, const void *row)
{
    if (column_is_text(column))
        return format_text(column, column_text(column, row) ?: "");
    if (column->kind == COLUMN_PERCENT)
        return format_percent(column_percent(column, row), flags);

    int64_t number = column_number(column, row);
    if (!is_known(number, flags))
        return g_strdup("-");
    if (column->kind == COLUMN_ID)
        return g_strdup_printf("%" PRId64, number);
    const char *sign = number < 0 ? "-" : number > 0 && flags & TABLE_SIGNED ? "+" : "";
    struct units size = (column->kind == COLUMN_TIME ? units_time : units_count)(ABS(number));
    return g_strconcat(is_marked(flags, row) ? "~" : "", sign, size.text, NULL);
}

static bool is_function_column(const struct table_column *column)
{
    return (column->flags & TABLE_FUNCTION) == TABLE_FUNCTION;
}

static char *make_cell(const struct table *table, const struct table_column *column,
                       const void *row)
{
    const char *path =
        column->column.kind == COLUMN_PATH ? column_text(&column->column, row) : NULL;
    const char *label =
        path && table->path_labels ? g_hash_table_lookup(table->path_labels, path) : NULL;
    g_autofree char *cell =
        label ? terminal_escape(label) : table_format_cell(&column->column, column->flags, row);
    return is_function_column(column) && table->widest_name && !table->terminal.width
               ? names_shorten(cell, table->widest_name)
               : g_steal_pointer(&cell);
}

static void hold_text_row(struct table *table, const void *row, enum terminal_style style)
{
    for (guint i = 0; i < table->columns->len; i++) {
        struct table_column *column = column_at(table, i);
        char *cell = make_cell(table, column, row);
        table->has_estimates |= is_marked(column->flags, row);
        int width = terminal_width_of(cell);
        column->width = MAX(column->width, width);
        g_ptr_array_add(table->cells, cell);
    }
    g_array_append_val(table->styles, style);
}

void table_add_row(struct table *table, const void *row, enum terminal_style style)
{
    if (table->format == TABLE_TEXT)
        hold_text_row(table, row, style);
    else if (table->format == TABLE_CSV)
        write_csv_row(table, row);
    else
        write_json_row(table, row);
    table->row_count++;
}

/* A column's width where an elastic one may have `limit`. A module gives way to a function's name.
 */
static int width_within(const struct table *table, const struct table_column *column, int limit)
{
    if (column->column.kind == COLUMN_PATH && table->terminal.width)
        limit = MAX(limit / 2, CRAMPED_WIDTH);
    return column->flags & TABLE_ELASTIC ? MIN(column->width, limit) : column->width;
}

/* The table's width if no elastic column were wider than `elastic_limit`. */
static int measure(const struct table *table, int elastic_limit)
{
    int width = -GAP;
    for (guint i = 0; i < table->columns->len; i++) {
        const struct table_column *column = column_at(table, i);
        if (!column->hidden)
            width += GAP + width_within(table, column, elastic_limit);
    }
    return width;
}

static void hide_until_it_fits(struct table *table, enum table_flags kind, int elastic_width)
{
    int room = table->terminal.width;
    for (guint i = table->columns->len; room && i-- > 0 && measure(table, elastic_width) > room;)
        column_at(table, i)->hidden |= (column_at(table, i)->flags & kind) != 0;
}

static void fit_columns(struct table *table)
{
    int room = table->terminal.width, limit = room ? room : WIDEST_PADDING;
    hide_until_it_fits(table, TABLE_SPARE, AMPLE_WIDTH);
    hide_until_it_fits(table, TABLE_OPTIONAL, ROOMY_WIDTH);
    while (room && limit > CRAMPED_WIDTH && measure(table, limit) > room)
        limit--;
    for (guint i = 0; i < table->columns->len; i++)
        column_at(table, i)->width = width_within(table, column_at(table, i), limit);
}

static char *fit_cell(const struct table *table, const struct table_column *column,
                      const char *cell)
{
    if (!table->terminal.width)
        return g_strdup(cell);
    const char *dash = column->flags & TABLE_BRANCHED ? strchr(cell, '-') : NULL;
    int kept = dash && dash - cell < column->width - CRAMPED_WIDTH ? (int)(dash + 1 - cell) : 0;
    if (is_function_column(column) && !dash) /* A name may be indented, or marked with a star. */
        kept = g_str_has_prefix(cell, "  ") || g_str_has_prefix(cell, "* ") ? 2 : 0;
    g_autofree char *rest = (is_function_column(column) ? names_shorten : terminal_fit)(
        cell + kept, column->width - kept);
    return g_strdup_printf("%.*s%s", kept, cell, rest);
}

static void print_line(const struct table *table, const char *const *cells,
                       enum terminal_style style)
{
    g_autoptr(GString) line = g_string_new(NULL);
    for (guint i = 0; i < table->columns->len; i++) {
        const struct table_column *column = column_at(table, i);
        if (column->hidden)
            continue;
        g_autofree char *cell = fit_cell(table, column, cells[i]);
        int padding = MAX(column->width - terminal_width_of(cell), 0);
        int before = column_is_text(&column->column) ? 0 : padding;
        g_string_append_printf(line, "%*s%s%*s", before, "", cell, padding - before + GAP, "");
    }
    terminal_printf(&table->terminal, style, "%s", g_strchomp(line->str));
    fputc('\n', table->terminal.out);
}

static void print_text(struct table *table)
{
    guint count = table->columns->len;
    g_autofree const char **titles = g_new(const char *, count);
    for (guint i = 0; i < count; i++)
        titles[i] = column_at(table, i)->column.title;
    fit_columns(table);
    print_line(table, titles, TERMINAL_BOLD);
    for (size_t row = 0; row < table->row_count; row++)
        print_line(table, (const char **)table->cells->pdata + row * count,
                   g_array_index(table->styles, enum terminal_style, row));
    if (table->has_estimates && !table->omits_legend)
        terminal_wrap(&table->terminal, TERMINAL_DIM, 0,
                      table->has_no_counts ? "~ estimated from samples; calls were not counted"
                                           : "~ estimated from samples; counts are exact");
}

void table_finish(struct table *table)
{
    if (table->format == TABLE_TEXT)
        print_text(table);
    else if (table->format == TABLE_JSON)
        fputs(table->row_count ? "\n]\n" : "[]\n", table->terminal.out);
    else if (table->row_count == 0)
        write_csv_header(table);
    g_array_unref(table->columns);
    g_ptr_array_unref(table->cells);
    g_array_unref(table->styles);
    g_clear_pointer(&table->path_labels, g_hash_table_unref);
    g_free(table);
}
