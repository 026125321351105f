/*
 * The database is built in memory and written in one piece. That needs no journal and no file lock,
 * and a failure comes with the system's own reason.
 */
#include "profile/store.h"

#include "profile/listings.h"
#include "profile/metrics.h"
#include "profile/output_file.h"
#include "profile/schema.h"
#include "segment/histogram.h"

#include <string.h>
#include <sys/stat.h>

enum {
    ROWS_PER_INSERT = 32, /* starting a statement costs more than a row does */
    MAX_DIGITS = 20,
    /* Histograms and code fill large pages better, but each table takes at least one. */
    MANY_FUNCTIONS = 2000,
    SMALL_PAGE_BYTES = 4096,
    LARGE_PAGE_BYTES = 16384,
};

static bool execute(sqlite3 *db, const char *sql)
{
    return sqlite3_exec(db, sql, NULL, NULL, NULL) == SQLITE_OK;
}

static bool create_table(sqlite3 *db, const struct schema_table *table)
{
    g_autoptr(GString) sql = g_string_new(NULL);
    g_string_printf(sql, "CREATE TABLE %s (\n  id INTEGER PRIMARY KEY", table->name);
    for (const struct schema_field *field = table->fields; field->name; field++) {
        bool text = field->kind == SCHEMA_TEXT || field->kind == SCHEMA_OPTIONAL_TEXT ||
                    field->kind == SCHEMA_TYPE || field->kind == SCHEMA_BUCKETS;
        g_string_append_printf(sql, ",\n  %s %s", field->name, text ? "TEXT" : "INTEGER");
        if (field->kind == SCHEMA_INDEX || field->kind == SCHEMA_PARENT)
            g_string_append_printf(sql, " REFERENCES %s", (field->target ?: table)->name);
    }
    return execute(db, g_string_append(sql, ")")->str);
}

static sqlite3_stmt *prepare_insert(sqlite3 *db, const struct schema_table *table, guint row_count)
{
    g_autoptr(GString) sql = g_string_new(NULL);
    g_string_printf(sql, "INSERT INTO %s VALUES ", table->name);
    for (guint row = 0; row < row_count; row++) {
        g_string_append(sql, row ? ",(?" : "(?");
        for (const struct schema_field *field = table->fields; field->name; field++)
            g_string_append(sql, ",?");
        g_string_append_c(sql, ')');
    }
    sqlite3_stmt *insert = NULL;
    sqlite3_prepare_v2(db, sql->str, -1, &insert, NULL);
    return insert;
}

/* Returns the end. With sprintf, histograms took a third of the time of a save. */
static char *append_decimal(char *end, uint64_t number)
{
    char digits[MAX_DIGITS], *first = digits + sizeof digits;
    do
        *--first = (char)('0' + number % 10);
    while (number /= 10);
    return mempcpy(end, first, digits + sizeof digits - first);
}

static char *format_buckets(const GArray *buckets)
{
    if (!buckets || buckets->len == 0)
        return NULL;
    char *json = g_malloc(buckets->len * (sizeof ",\"\":" + 2 * MAX_DIGITS) + sizeof "}"),
         *end = json;
    for (guint i = 0; i < buckets->len; i++) {
        const struct profile_bucket *bucket = &g_array_index(buckets, struct profile_bucket, i);
        end =
            append_decimal(stpcpy(end, i ? ",\"" : "{\""), histogram_bucket_start(bucket->bucket));
        end = append_decimal(stpcpy(end, "\":"), bucket->count);
    }
    stpcpy(end, "}");
    return json;
}

static int bind_optional(sqlite3_stmt *insert, int place, int64_t number)
{
    return number < 0 ? sqlite3_bind_null(insert, place)
                      : sqlite3_bind_int64(insert, place, number);
}

static int bind_field(sqlite3_stmt *insert, int place, enum schema_kind kind, const void *value)
{
    switch (kind) {
    case SCHEMA_TEXT:
    case SCHEMA_OPTIONAL_TEXT:
        return sqlite3_bind_text(insert, place, *(const char *const *)value, -1, SQLITE_STATIC);
    case SCHEMA_NUMBER:
    case SCHEMA_OPTIONAL_AMOUNT:
        return bind_optional(insert, place, *(const int64_t *)value);
    case SCHEMA_AMOUNT:
    case SCHEMA_ADDRESS:
        return sqlite3_bind_int64(insert, place, *(const int64_t *)value);
    case SCHEMA_FLAG:
        return sqlite3_bind_int(insert, place, *(const bool *)value);
    case SCHEMA_INDEX:
    case SCHEMA_PARENT: {
        uint32_t index = *(const uint32_t *)value;
        return bind_optional(insert, place,
                             index == PROFILE_NONE ? PROFILE_UNKNOWN : (int64_t)index);
    }
    case SCHEMA_TYPE:
        return sqlite3_bind_text(
            insert, place, profile_type_name(*(const enum profile_type *)value), -1, SQLITE_STATIC);
    case SCHEMA_BUCKETS:
        return sqlite3_bind_text(insert, place, format_buckets(*(GArray *const *)value), -1,
                                 g_free);
    }
    return SQLITE_MISUSE;
}

struct table_data {
    const struct schema_table *table;
    GArray *rows;
    unsigned known_times;
};

/* Inserts the rows from `first` to `end`, which are a whole number of batches. */
static bool insert_rows(sqlite3 *db, const struct table_data *data, guint first, guint end,
                        guint batch)
{
    const struct schema_table *table = data->table;
    g_autoptr(sqlite3_stmt) insert = first < end ? prepare_insert(db, table, batch) : NULL;
    for (guint row = first; row < end;) {
        int place = 0, failures = 0;
        for (guint last = row + batch; insert && row < last; row++) {
            /* For a null id SQLite takes the next, and appends the row with no search. */
            failures |= bind_optional(insert, ++place, row ? PROFILE_UNKNOWN : 0);
            for (const struct schema_field *field = table->fields; field->name; field++)
                failures |= field->time & ~data->known_times
                                ? sqlite3_bind_null(insert, ++place)
                                : bind_field(insert, ++place, field->kind,
                                             schema_value(field, data->rows, row));
        }
        if (!insert || failures || sqlite3_step(insert) != SQLITE_DONE)
            return false;
        sqlite3_reset(insert);
    }
    return true;
}

static bool save_table(sqlite3 *db, const struct profile *profile, const struct schema_table *table,
                       GArray *rows)
{
    struct table_data data = {table, rows, profile->known_times};
    guint batched = rows->len - rows->len % ROWS_PER_INSERT;
    return create_table(db, table) && insert_rows(db, &data, 0, batched, ROWS_PER_INSERT) &&
           insert_rows(db, &data, batched, rows->len, 1);
}

struct profile_draft {
    const struct profile *profile;
    sqlite3 *db;
    GThread *thread; /* that runs save_measurements */
};

/* Listings give functions their source lines. */
static bool waits_for_listings(const struct profile *profile, const struct schema_table *table)
{
    return schema_rows(table, profile) == profile->functions;
}

static bool save_tables(const struct profile_draft *draft, bool after_listings)
{
    for (const struct schema_table *const *table = schema_tables; *table; table++)
        if (waits_for_listings(draft->profile, *table) == after_listings &&
            !save_table(draft->db, draft->profile, *table, schema_rows(*table, draft->profile)))
            return false;
    return true;
}

static void *save_measurements(void *argument)
{
    struct profile_draft *draft = argument;
    g_autofree char *start = g_strdup_printf(
        "PRAGMA page_size = %d; PRAGMA journal_mode = OFF; BEGIN; PRAGMA application_id = %d; "
        "PRAGMA user_version = %d",
        draft->profile->functions->len > MANY_FUNCTIONS ? LARGE_PAGE_BYTES : SMALL_PAGE_BYTES,
        SCHEMA_APPLICATION_ID, SCHEMA_VERSION);
    int flags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX;
    return GINT_TO_POINTER(sqlite3_open_v2(":memory:", &draft->db, flags, NULL) == SQLITE_OK &&
                           execute(draft->db, start) && save_tables(draft, false));
}

static bool finish_database(struct profile_draft *draft, GError **error)
{
    const struct profile *profile = draft->profile;
    g_autoptr(metrics_t) metrics = metrics_new(profile, METRICS_BY_FUNCTION, NULL);
    return g_thread_join(g_steal_pointer(&draft->thread)) && save_tables(draft, true) &&
           save_table(draft->db, profile, &schema_totals, metrics->rows) &&
           execute(draft->db, schema_views) && listings_save(profile->listings, draft->db, error) &&
           execute(draft->db, "COMMIT");
}

static bool write_image(const void *image, size_t size, const char *path, GError **error)
{
    g_autoptr(output_file_t) file = output_file_open(path, OUTPUT_FILE_PRIVATE, error);
    if (file)
        fwrite(image, 1, size, file->stream);
    return file && output_file_commit(file, error);
}

struct profile_draft *profile_draft_start(const struct profile *profile)
{
    struct profile_draft *draft = g_new0(struct profile_draft, 1);
    draft->profile = profile;
    draft->thread = g_thread_new("calltime-store", save_measurements, draft);
    return draft;
}

void profile_draft_free(struct profile_draft *draft)
{
    if (draft->thread)
        g_thread_join(draft->thread);
    sqlite3_close(draft->db);
    g_free(draft);
}

bool profile_draft_save(struct profile_draft *draft, const char *path, GError **error)
{
    g_autoptr(GError) cause = NULL;
    sqlite3_int64 size = 0;
    void *image =
        finish_database(draft, &cause) ? sqlite3_serialize(draft->db, "main", &size, 0) : NULL;
    if (!image) {
        const char *reason = size ? "the profile is too large" : sqlite3_errmsg(draft->db);
        g_set_error(error, PROFILE_ERROR, 0, "cannot write %s: %s", path,
                    cause ? cause->message : reason);
        return false;
    }
    bool written = write_image(image, size, path, error);
    sqlite3_free(image);
    return written;
}

bool profile_save(const struct profile *profile, const char *path, GError **error)
{
    g_autoptr(profile_draft_t) draft = profile_draft_start(profile);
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
