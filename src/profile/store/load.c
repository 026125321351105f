/*
 * A profile may come from anywhere. Once it is loaded, every index is in range, parents precede
 * their children, and no sum of a column overflows, so the views check nothing.
 */
#include "profile/store.h"

#include "profile/listings.h"
#include "profile/store/image.h"
#include "profile/store/packed_contexts.h"
#include "profile/store/schema.h"
#include "segment/histogram.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>

/* Places in the header of a SQLite file. */
enum {
    HEADER_PAGE_SIZE = 16,
    HEADER_WRITE_VERSION = 18,
    HEADER_READ_VERSION = 19,
    HEADER_PAGE_COUNT = 28,
    HEADER_USER_VERSION = 60,
    HEADER_APPLICATION_ID = 68,
    HEADER_SIZE = 100,
};

enum {
    VERSION_WITH_JOURNAL = 1,
    VERSION_WITH_WAL = 2
};

static const char header_magic[] = "SQLite format 3";

#define refuse(error, ...) (g_set_error(error, PROFILE_ERROR, 0, __VA_ARGS__), false)

static uint32_t header_number(const char *image, int place)
{
    uint32_t number;
    memcpy(&number, image + place, sizeof number);
    return GUINT32_FROM_BE(number);
}

static bool check_header(const char *path, const char *image, size_t size, GError **error)
{
    if (size == 0)
        return refuse(error, "%s is empty, and not a calltime profile", path);
    if (memcmp(image, header_magic, MIN(size, sizeof header_magic)) != 0)
        return refuse(error, "%s is not a calltime profile", path);
    if (size < HEADER_SIZE)
        return refuse(error, "%s is truncated: it has only %zu bytes", path, size);
    if (header_number(image, HEADER_APPLICATION_ID) != SCHEMA_APPLICATION_ID)
        return refuse(error, "%s is a SQLite database, but not a calltime profile", path);

    uint32_t version = header_number(image, HEADER_USER_VERSION);
    if (version > SCHEMA_VERSION)
        return refuse(error, "%s is from a newer calltime: it has format %u, and this one reads %d",
                      path, version, SCHEMA_VERSION);

    uint64_t page_size = header_number(image, HEADER_PAGE_SIZE) >> 16;
    uint64_t whole =
        (page_size == 1 ? 1 << 16 : page_size) * header_number(image, HEADER_PAGE_COUNT);
    if (size < whole)
        return refuse(error, "%s is truncated: it has %zu of %" PRIu64 " bytes", path, size, whole);
    return true;
}

static bool parse_number(const char **text, const char *before, int64_t *number)
{
    char *end;
    size_t length = strlen(before);
    if (strncmp(*text, before, length) != 0 || !g_ascii_isdigit((*text)[length]))
        return false;
    *number = g_ascii_strtoll(*text + length, &end, 10);
    *text = end;
    return true;
}

static bool parse_buckets(const char *json, GArray **buckets)
{
    if (!json)
        return true;
    *buckets = g_array_new(FALSE, FALSE, sizeof(struct profile_bucket));
    for (int64_t previous = -1; *json != '}';) {
        int64_t start, count;
        if (!parse_number(&json, previous < 0 ? "{\"" : ",\"", &start) ||
            !parse_number(&json, "\":", &count))
            return false;
        struct profile_bucket bucket = {histogram_bucket(start), count};
        if (bucket.bucket <= previous)
            return false;
        g_array_append_val(*buckets, bucket);
        previous = bucket.bucket;
    }
    return true;
}

static bool parse_type(const char *name, enum profile_type *type)
{
    for (int i = 0; i < PROFILE_TYPES; i++) {
        *type = i;
        if (g_strcmp0(name, profile_type_name(*type)) == 0)
            return true;
    }
    return false;
}

struct loader {
    struct profile *profile;
    guint row;
    unsigned missing_times; /* TIME_BIT of each kind of time that some context lacks */
};

static bool read_integer(struct loader *loader, const struct schema_field *field,
                         sqlite3_value *cell, void *value)
{
    bool null = sqlite3_value_type(cell) == SQLITE_NULL;
    if (!null && sqlite3_value_type(cell) != SQLITE_INTEGER)
        return false;
    int64_t number = null ? PROFILE_UNKNOWN : sqlite3_value_int64(cell);
    if (null && field->time && field->added) {
        loader->missing_times |= field->time;
        return true;
    }
    if (null && field->added && (field->kind == SCHEMA_AMOUNT || field->kind == SCHEMA_ADDRESS))
        return true; /* it stays 0 */
    switch (field->kind) {
    case SCHEMA_FLAG:
        *(bool *)value = number > 0;
        return true;
    case SCHEMA_INDEX:
        *(uint32_t *)value = number;
        return (uint64_t)number < schema_rows(field->target, loader->profile)->len;
    case SCHEMA_PARENT:
        *(uint32_t *)value = number;
        return null || (uint64_t)number < loader->row;
    default:
        *(int64_t *)value = number;
        return null ? field->kind != SCHEMA_AMOUNT : number >= 0 || field->kind == SCHEMA_ADDRESS;
    }
}

static const char *text_of(sqlite3_value *cell)
{
    return (const char *)sqlite3_value_text(cell);
}

static bool read_field(struct loader *loader, const struct schema_field *field, sqlite3_value *cell,
                       void *value)
{
    switch (field->kind) {
    case SCHEMA_TEXT:
        *(const char **)value = profile_intern(loader->profile, text_of(cell) ?: "");
        return true;
    case SCHEMA_OPTIONAL_TEXT:
        *(const char **)value = profile_intern(loader->profile, text_of(cell));
        return true;
    case SCHEMA_TYPE:
        return parse_type(text_of(cell), value);
    case SCHEMA_BUCKETS:
        return parse_buckets(text_of(cell), value);
    default:
        return read_integer(loader, field, cell, value);
    }
}

static bool has_column(sqlite3 *db, const char *table, const char *column)
{
    return sqlite3_table_column_metadata(db, NULL, table, column, NULL, NULL, NULL, NULL, NULL) ==
           SQLITE_OK;
}

/* A packed table's view is never run, since it is the file's own SQL: see image.c. */
static sqlite3_stmt *prepare_select(sqlite3 *db, const struct schema_table *table, bool is_packed)
{
    g_autoptr(GString) sql = g_string_new("SELECT id");
    for (const struct schema_field *field = table->fields; field->name; field++) {
        bool absent = field->added && !is_packed && !has_column(db, table->name, field->name);
        g_string_append_printf(sql, ", %s", absent ? "NULL" : field->name);
    }
    g_string_append_printf(sql, " FROM (%s) ORDER BY id",
                           is_packed ? packed_contexts_select : table->name);
    sqlite3_stmt *select = NULL;
    sqlite3_prepare_v2(db, sql->str, -1, &select, NULL);
    return select;
}

static bool load_table(sqlite3 *db, const struct schema_table *table, struct profile *profile,
                       GError **error)
{
    if (table->added && !has_column(db, table->name, NULL))
        return true;
    bool is_packed = table == &schema_contexts && has_column(db, PACKED_CONTEXTS_TABLE, NULL);
    g_autoptr(sqlite3_stmt) select = prepare_select(db, table, is_packed);
    GArray *rows = schema_rows(table, profile);
    struct loader loader = {.profile = profile};
    int step = SQLITE_ERROR;
    for (; select && (step = sqlite3_step(select)) == SQLITE_ROW; loader.row++) {
        int column = 0;
        if (sqlite3_column_int64(select, column) != loader.row)
            return refuse(error, "row %u of %s is missing", loader.row, table->name);
        g_array_set_size(rows, loader.row + 1);
        for (const struct schema_field *field = table->fields; field->name; field++)
            if (!read_field(&loader, field, sqlite3_column_value(select, ++column),
                            schema_value(field, rows, loader.row)))
                return refuse(error, "row %u of %s has an impossible %s", loader.row, table->name,
                              field->name);
    }
    if (is_packed)
        packed_contexts_complete(profile);
    if (rows == profile->contexts && rows->len) {
        profile->known_times = TIME_BIT(TIME_KINDS) - 1;
        profile_forget_times(profile, loader.missing_times);
    }
    return step == SQLITE_DONE || refuse(error, "%s", sqlite3_errmsg(db));
}

static int64_t add_saturating(int64_t sum, int64_t term)
{
    return __builtin_add_overflow(sum, MAX(term, 0), &sum) ? INT64_MAX : sum;
}

static int64_t add_up(const struct schema_field *field, GArray *rows)
{
    int64_t sum = 0;
    if (field->kind == SCHEMA_AMOUNT || field->kind == SCHEMA_OPTIONAL_AMOUNT)
        for (guint row = 0; row < rows->len; row++)
            sum = add_saturating(sum, *(const int64_t *)schema_value(field, rows, row));
    for (guint row = 0; field->kind == SCHEMA_BUCKETS && row < rows->len; row++) {
        const GArray *buckets = *(GArray *const *)schema_value(field, rows, row);
        for (guint i = 0; buckets && i < buckets->len; i++)
            sum = add_saturating(sum, g_array_index(buckets, struct profile_bucket, i).count);
    }
    return sum;
}

int64_t profile_largest_sum(const struct profile *profile)
{
    int64_t largest = 0;
    for (const struct schema_table *const *table = schema_tables; *table; table++) {
        for (const struct schema_field *field = (*table)->fields; field->name; field++) {
            int64_t sum = add_up(field, schema_rows(*table, profile));
            largest = MAX(largest, sum);
        }
    }
    return largest;
}

static bool check_instruction_order(const struct profile *profile, GError **error)
{
    for (guint i = 1; i < profile->instructions->len; i++) {
        const struct profile_instruction *this = profile_instruction_at(profile, i),
                                         *last = this - 1;
        if (this->function < last->function ||
            (this->function == last->function && this->address < last->address))
            return refuse(error, "row %u of instructions is out of order", i);
    }
    return true;
}

/* A program that writes profiles of its own need not know these tables. */
static bool has_listings(sqlite3 *db)
{
    return has_column(db, "listing_files", NULL);
}

static bool load_tables(sqlite3 *db, enum profile_part parts, struct profile *profile,
                        GError **error)
{
    bool with_listings = parts & PROFILE_LISTINGS;
    for (const struct schema_table *const *table = schema_tables; *table; table++)
        if ((parts != PROFILE_TIMES || *table != &schema_instructions) &&
            !load_table(db, *table, profile, error))
            return false;
    if (!check_instruction_order(profile, error))
        return false;
    if (profile_largest_sum(profile) > PROFILE_SUM_LIMIT)
        return refuse(error, "its counts or times are too large to add up");
    if (profile->runs->len == 0)
        return refuse(error, "it has no run");
    if (with_listings)
        profile->listings = has_listings(db) ? listings_load(db, profile, error) : listings_new();
    return !with_listings || profile->listings;
}

static bool load_image(char *bytes, size_t size, enum profile_part parts, struct profile *profile,
                       GError **error)
{
    g_autoptr(store_image_t) image = store_image_open(bytes, size, error);
    if (!image)
        return false;
    bool loaded = load_tables(image->db, parts, profile, error);
    if (!store_image_overflowed(image))
        return loaded;
    g_clear_error(error);
    return refuse(error, "its tables hold more than a file of its size can");
}

static GMappedFile *map_file(const char *path, GError **error)
{
    g_autoptr(GError) cause = NULL;
    struct stat status;
    GMappedFile *file = NULL;
    const char *reason = NULL;
    if (stat(path, &status) != 0 || access(path, R_OK) != 0)
        reason = g_strerror(errno);
    else if (!S_ISREG(status.st_mode))
        reason = S_ISDIR(status.st_mode) ? g_strerror(EISDIR) : "not a regular file";
    else if (!(file = g_mapped_file_new(path, FALSE, &cause)))
        reason = cause->message;
    if (reason)
        g_set_error(error, PROFILE_ERROR, 0, "cannot read %s: %s", path, reason);
    return file;
}

bool profile_is_at(const char *path)
{
    g_autoptr(GMappedFile) file = map_file(path, NULL);
    return file && g_mapped_file_get_length(file) >= HEADER_SIZE &&
           header_number(g_mapped_file_get_contents(file), HEADER_APPLICATION_ID) ==
               SCHEMA_APPLICATION_ID;
}

struct profile *profile_load(const char *path, enum profile_part parts, GError **error)
{
    g_autoptr(GMappedFile) file = map_file(path, error);
    if (!file)
        return NULL;
    char *image = g_mapped_file_get_contents(file);
    size_t size = g_mapped_file_get_length(file);
    if (!check_header(path, image, size, error))
        return NULL;

    /* SQLite reads no database in WAL mode from memory. Only these two bytes make it one. */
    g_autofree char *copy = NULL;
    if (image[HEADER_READ_VERSION] == VERSION_WITH_WAL) {
        image = copy = g_memdup2(image, size);
        image[HEADER_WRITE_VERSION] = image[HEADER_READ_VERSION] = VERSION_WITH_JOURNAL;
    }

    g_autoptr(profile_t) profile = profile_new();
    if (load_image(image, size, parts, profile, error))
        return g_steal_pointer(&profile);
    g_prefix_error(error, "%s is damaged: ", path);
    return NULL;
}
