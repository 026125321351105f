/*
 * Prints rows as text, CSV or JSON. A row is any struct, and the columns say where its fields are.
 * CSV and JSON are streamed. Text is held until the end, to be aligned and fitted to the terminal.
 */
#pragma once

#include "views/columns.h"
#include "views/terminal.h"

enum table_format {
    TABLE_TEXT,
    TABLE_CSV,
    TABLE_JSON
};

/* How a column behaves in text. */
enum table_flags {
    TABLE_FIXED = 0,
    TABLE_OPTIONAL = 1,  /* left out, last first, where the terminal is too narrow */
    TABLE_SPARE = 2,     /* the same, but before any optional column */
    TABLE_ELASTIC = 4,   /* its text may be shortened */
    TABLE_ESTIMABLE = 8, /* marked ~ if the row, which begins with a metrics_row, is estimated */
    TABLE_SIGNED = 16,   /* a change, up or down, or TABLE_UNKNOWN_CHANGE */
    TABLE_BRANCHED = 32, /* its text up to the first '-' draws a tree, and is not shortened */
    TABLE_FUNCTION = 64 | TABLE_ELASTIC, /* a function's name, shortened as names.h says */
};

#define TABLE_UNKNOWN_CHANGE INT64_MIN

struct table;

struct table *table_new(FILE *out, enum table_format format);
/* Paths are shown as this table of labels.h has them, and else by their last part. Takes it over.
 */
void table_label_paths(struct table *table, GHashTable *labels);
/* Shortens functions' names to this width even where there is no terminal to fit. */
void table_limit_names(struct table *table, int width);
/* For the legend of a profile that was only sampled. */
void table_has_no_counts(struct table *table);
/* For one of several tables, after which the caller says what ~ means. */
void table_omit_legend(struct table *table);
/* All columns come before any row. The column is copied. */
void table_add_column(struct table *table, const struct column *column, enum table_flags flags);
/* The row is read at once, and not kept. */
void table_add_row(struct table *table, const void *row, enum terminal_style style);
/* Prints what is left, and frees the table. */
void table_finish(struct table *table);

/* A cell as a text table shows it, escaped for a terminal. To be freed. */
char *table_format_cell(const struct column *column, enum table_flags flags, const void *row);
/* Writes any bytes as a JSON string, in ASCII. */
void table_write_json_text(FILE *out, const char *text);
