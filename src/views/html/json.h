/*
 * How data gets into the page: as blocks of deflated JSON in base64, which web/script/blocks.js
 * decodes when a view needs them. No character of a profile is ever seen by the HTML parser.
 * A newline ends each block, so that the page can tell when it has all of one.
 *
 * Every function that is given a json_t takes over the caller's reference, except for the `columns`
 * or `object` that it adds to.
 */
#pragma once

#include "views/columns.h"

#include <jansson.h>
#include <stdio.h>

/* Null if it is NULL. Control characters and stray bytes are shown as in a terminal. */
json_t *html_text(const char *text);
/* Null if it is unknown. */
json_t *html_number(int64_t value);
/* Null if it is PROFILE_NONE. */
json_t *html_index(uint32_t index);
/* Sets wall_ns and cpu_ns, and returns `object`. */
json_t *html_with_time(json_t *object, const struct metrics_time *time);
/* Describes a column of numbers. */
json_t *html_column(const struct column *column);

/* A long list is an object with an array for each field, which is small and quick to parse. */
void html_append(json_t *columns, const char *field, json_t *value);
/* Appends to the fields `name` and `short_names`, which has ever shorter forms of the name. */
void html_append_name(json_t *columns, const char *name);

/* Makes `key` a new array in `object`, which owns it. */
json_t *html_add_list(json_t *object, const char *key);

/* The same as the next, for JSON that is already text. */
void html_write_text_block(FILE *out, const char *text, const char *name);
void html_write_block(FILE *out, json_t *value, const char *name_format, ...) G_GNUC_PRINTF(3, 4);
