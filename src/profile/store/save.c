/*
 * The database is built in memory and written in one piece. That needs no journal and no file lock,
 * and a failure comes with the system's own reason.
 */
#include "profile/store.h"

#include "profile/listings.h"
#include "profile/metrics.h"
#include "profile/output_file.h"
#include "profile/store/packed_contexts.h"
#include "profile/store/schema.h"
#include "profile/store/sqlite_writer.h"
#include "segment/histogram.h"

#include <string.h>
#include <sys/stat.h>

enum {
    MAX_DIGITS = 20,
    /* Histograms and code fill large pages better, but each table takes at least one. */
    MANY_FUNCTIONS = 2000,
    SMALL_PAGE_BYTES = 4096,
    LARGE_PAGE_BYTES = 16384,
};

static char *describe_columns(const struct schema_table *table)
{
    GString *sql = g_string_new("\n  id INTEGER PRIMARY KEY");
    for (const struct schema_field *field = table->fields; field->name; field++) {
        bool text = field->kind == SCHEMA_TEXT || field->kind == SCHEMA_OPTIONAL_TEXT ||
                    field->kind == SCHEMA_TYPE || field->kind == SCHEMA_BUCKETS;
        g_string_append_printf(sql, ",\n  %s %s", field->name, text ? "TEXT" : "INTEGER");
        if (field->kind == SCHEMA_INDEX || field->kind == SCHEMA_PARENT)
            g_string_append_printf(sql, " REFERENCES %s", (field->target ?: table)->name);
    }
    return g_string_free(sql, FALSE);
}

/* Returns the end. With sprintf, histograms took a third of the time of a save. */
static char *append_decimal(char *end, uint64_t number)
{
    for (uint64_t rest = number; rest >= 10; rest /= 10)
        end++;
    char *digit = end;
    do
        *digit-- = (char)('0' + number % 10);
    while (number /= 10);
    return end + 1;
}

static void put_buckets(struct sqlite_writer *writer, const GArray *buckets)
{
    if (!buckets || buckets->len == 0) {
        sqlite_writer_null(writer);
        return;
    }
    g_autofree char *json =
        g_malloc(buckets->len * (sizeof ",\"\":" + 2 * MAX_DIGITS) + sizeof "}");
    char *end = json;
    for (guint i = 0; i < buckets->len; i++) {
        const struct profile_bucket *bucket = &g_array_index(buckets, struct profile_bucket, i);
        *end++ = i ? ',' : '{';
        *end++ = '"';
        end = append_decimal(end, histogram_bucket_start(bucket->bucket));
        *end++ = '"';
        *end++ = ':';
        end = append_decimal(end, bucket->count);
    }
    stpcpy(end, "}");
    sqlite_writer_text(writer, json);
}

static void put_optional(struct sqlite_writer *writer, int64_t number)
{
    if (number < 0)
        sqlite_writer_null(writer);
    else
        sqlite_writer_integer(writer, number);
}

static void put_field(struct sqlite_writer *writer, enum schema_kind kind, const void *value)
{
    switch (kind) {
    case SCHEMA_TEXT:
    case SCHEMA_OPTIONAL_TEXT:
        sqlite_writer_text(writer, *(const char *const *)value);
        break;
    case SCHEMA_NUMBER:
    case SCHEMA_OPTIONAL_AMOUNT:
        put_optional(writer, *(const int64_t *)value);
        break;
    case SCHEMA_AMOUNT:
    case SCHEMA_ADDRESS:
        sqlite_writer_integer(writer, *(const int64_t *)value);
        break;
    case SCHEMA_FLAG:
        sqlite_writer_integer(writer, *(const bool *)value);
        break;
    case SCHEMA_INDEX:
    case SCHEMA_PARENT: {
        uint32_t index = *(const uint32_t *)value;
        put_optional(writer, index == PROFILE_NONE ? PROFILE_UNKNOWN : (int64_t)index);
        break;
    }
    case SCHEMA_TYPE:
        sqlite_writer_text(writer, profile_type_name(*(const enum profile_type *)value));
        break;
    case SCHEMA_BUCKETS:
        put_buckets(writer, *(GArray *const *)value);
        break;
    }
}

struct profile_draft {
    const struct profile *profile;
    struct sqlite_writer *writer;
    GThread *measurements, *functions; /* the threads that save those, until they are joined */
};

static void save_table(const struct profile_draft *draft, const struct schema_table *table,
                       GArray *rows)
{
    struct sqlite_writer *writer = draft->writer;
    size_t row_size = g_array_get_element_size(rows);
    for (guint row = 0; row < rows->len; row++) {
        sqlite_writer_null(writer);
        for (const struct schema_field *field = table->fields; field->name; field++)
            if (field->time & ~draft->profile->known_times)
                sqlite_writer_null(writer);
            else
                put_field(writer, field->kind, rows->data + row * row_size + field->offset);
        sqlite_writer_end_row(writer, row);
    }
    g_autofree char *columns = describe_columns(table);
    sqlite_writer_end_table(writer, table->name, columns);
}

/* Listings give functions their source lines. */
static bool waits_for_listings(const struct profile *profile, const struct schema_table *table)
{
    return schema_rows(table, profile) == profile->functions;
}

static void save_tables(const struct profile_draft *draft, bool after_listings)
{
    for (const struct schema_table *const *table = schema_tables; *table; table++) {
        if (waits_for_listings(draft->profile, *table) != after_listings)
            continue;
        if (*table == &schema_contexts && packed_contexts_suit(draft->profile))
            packed_contexts_save(draft->profile, draft->writer);
        else
            save_table(draft, *table, schema_rows(*table, draft->profile));
    }
}

static void *save_measurements(void *draft)
{
    save_tables(draft, false);
    return NULL;
}

/* The writer is for one thread at a time, but the totals can be worked out meanwhile. */
static void *save_functions(void *self)
{
    struct profile_draft *draft = self;
    g_autoptr(metrics_t) metrics = metrics_new(draft->profile, METRICS_BY_FUNCTION, NULL);
    g_thread_join(g_steal_pointer(&draft->measurements));
    save_tables(draft, true);
    save_table(draft, &schema_totals, metrics->rows);
    for (const struct schema_view *view = schema_views; view->name; view++)
        sqlite_writer_add_view(draft->writer, view->name, view->select);
    return NULL;
}

struct profile_draft *profile_draft_start(const struct profile *profile)
{
    struct profile_draft *draft = g_new0(struct profile_draft, 1);
    draft->profile = profile;
    draft->writer = sqlite_writer_new((struct sqlite_header){
        profile->functions->len > MANY_FUNCTIONS ? LARGE_PAGE_BYTES : SMALL_PAGE_BYTES,
        SCHEMA_APPLICATION_ID,
        packed_contexts_suit(profile) ? SCHEMA_VERSION : SCHEMA_PLAIN_VERSION});
    draft->measurements = g_thread_new("calltime-store", save_measurements, draft);
    return draft;
}

void profile_draft_add_functions(struct profile_draft *draft)
{
    draft->functions = g_thread_new("calltime-store", save_functions, draft);
}

void profile_draft_free(struct profile_draft *draft)
{
    if (draft->functions)
        g_thread_join(draft->functions);
    if (draft->measurements)
        g_thread_join(draft->measurements);
    sqlite_writer_free(draft->writer);
    g_free(draft);
}

bool profile_draft_save(struct profile_draft *draft, const char *path, GError **error)
{
    g_thread_join(g_steal_pointer(&draft->functions));
    listings_save(draft->profile->listings, draft->writer);

    g_autoptr(output_file_t) file = output_file_open(path, OUTPUT_FILE_PRIVATE, error);
    if (file)
        sqlite_writer_finish(draft->writer, file->stream);
    return file && output_file_commit(file, error);
}

bool profile_save(const struct profile *profile, const char *path, GError **error)
{
    g_autoptr(profile_draft_t) draft = profile_draft_start(profile);
    profile_draft_add_functions(draft);
    return profile_draft_save(draft, path, error);
}

bool profile_check_writable(const char *path, GError **error)
{
    /* Opening a pipe would wait for its reader, and closing it would send that reader away. */
    struct stat status;
    if (stat(path, &status) == 0 && S_ISFIFO(status.st_mode))
        return true;
    g_autoptr(output_file_t) trial = output_file_open(path, OUTPUT_FILE_PRIVATE, error);
    return trial != NULL;
}
