/*
 * Writes a new SQLite database whose rows come in order. That needs no search, no balancing of
 * pages and no parsing of SQL, so it is several times faster than the library, and the user
 * is waiting. Reading is left to the library.
 */
#pragma once

#include <glib.h>
#include <stdint.h>
#include <stdio.h>

struct sqlite_header {
    uint32_t page_bytes; /* a power of two, from 4096 to 32768 */
    uint32_t application_id, user_version;
};

struct sqlite_writer *sqlite_writer_new(struct sqlite_header header);
void sqlite_writer_free(struct sqlite_writer *writer);

/* Each call adds the next column of a row. An INTEGER PRIMARY KEY is the row's id, and its column
 * is given as null. */
void sqlite_writer_null(struct sqlite_writer *writer);
void sqlite_writer_integer(struct sqlite_writer *writer, int64_t value);
/* In these two, NULL gives a null. */
void sqlite_writer_text(struct sqlite_writer *writer, const char *text);
void sqlite_writer_blob(struct sqlite_writer *writer, const void *bytes, size_t size);
/* The ids of a table's rows must rise. */
void sqlite_writer_end_row(struct sqlite_writer *writer, uint32_t id);

/* Makes a table of the rows since the last one. `columns` is the SQL between its parentheses, which
 * must call for no index. */
void sqlite_writer_end_table(struct sqlite_writer *writer, const char *name, const char *columns);
void sqlite_writer_add_view(struct sqlite_writer *writer, const char *name, const char *select);
/* Nothing can be added afterwards. Errors show in the stream. */
void sqlite_writer_finish(struct sqlite_writer *writer, FILE *out);
