/*
 * The tables of a profile, as data that creating, saving, loading and checking all read. A table is
 * an array of structs, a column is a field, and `id` is the index. Only the store and merging use
 * this header.
 */
#pragma once

#include "profile/profile.h"

#include <sqlite3.h>

enum {
    SCHEMA_APPLICATION_ID = 0x43616c54, /* "CalT" */
    SCHEMA_PLAIN_VERSION = 1,
    SCHEMA_VERSION = 2, /* of a file with packed contexts: see packed_contexts.h */
};

enum schema_kind {
    SCHEMA_TEXT,            /* const char *; NULL is loaded as "" */
    SCHEMA_OPTIONAL_TEXT,   /* const char *, or NULL */
    SCHEMA_NUMBER,          /* int64_t, or unknown */
    SCHEMA_AMOUNT,          /* int64_t that is not negative, and whose column can be added up */
    SCHEMA_OPTIONAL_AMOUNT, /* the same, or unknown */
    SCHEMA_ADDRESS,         /* uint64_t */
    SCHEMA_FLAG,            /* bool */
    SCHEMA_INDEX,           /* uint32_t, into `target` */
    SCHEMA_PARENT,          /* uint32_t: an earlier row of the same table, or none */
    SCHEMA_TYPE,            /* enum profile_type, by name */
    SCHEMA_BUCKETS,         /* GArray *, as a JSON object from each bucket's start to its count */
};

struct schema_table;

struct schema_field {
    const char *name;
    enum schema_kind kind;
    size_t offset;
    const struct schema_table *target;
    bool added;    /* a file from an older calltime may lack the column, which then reads as NULL */
    unsigned time; /* for a context's time, its TIME_BIT: it is NULL where that is not known */
};

struct schema_table {
    const char *name;
    size_t array_offset;               /* of its GArray in struct profile */
    const struct schema_field *fields; /* ends with an empty entry */
    bool added; /* a file from an older calltime may lack the table, which is then empty */
};

/* Each comes after those that it refers to. The list ends with NULL. */
extern const struct schema_table *const schema_tables[];
extern const struct schema_table schema_contexts, schema_instructions;
/* Rows of struct metrics_row. They are saved for the SQL views, and never loaded. */
extern const struct schema_table schema_totals;

struct schema_view {
    const char *name, *select;
};

/* The list ends with an empty entry. */
extern const struct schema_view schema_views[];

static inline GArray *schema_rows(const struct schema_table *table, const struct profile *profile)
{
    return *(GArray *const *)((const char *)profile + table->array_offset);
}

static inline void *schema_value(const struct schema_field *field, GArray *rows, guint row)
{
    return rows->data + (size_t)row * g_array_get_element_size(rows) + field->offset;
}

G_DEFINE_AUTOPTR_CLEANUP_FUNC(sqlite3, sqlite3_close)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(sqlite3_stmt, sqlite3_finalize)
