/*
 * The listing_* tables, which docs/listings.md describes. Line tables and inlinings are blobs of
 * 32-bit numbers, laid out as their structs: a large program has millions of them, and as rows they
 * would take longer to write than the rest of the profile.
 */
#include "profile/listings.h"

#include "profile/profile.h"
#include "profile/store/sqlite_writer.h"

G_STATIC_ASSERT(G_BYTE_ORDER == G_LITTLE_ENDIAN);
G_STATIC_ASSERT(sizeof(struct listings_row) == 16 && sizeof(struct listings_inlining) == 16);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(sqlite3_stmt, sqlite3_finalize)

#define LISTINGS_ERROR g_quark_from_static_string("calltime-listings")

/* A table whose rows are written from left to right. */
struct output {
    struct sqlite_writer *writer;
    uint32_t id; /* of the row at hand */
};

/* A statement whose columns are read from left to right. */
struct cursor {
    sqlite3_stmt *statement;
    int column;
    bool sound; /* no value was out of range */
};

/* For an INTEGER PRIMARY KEY, which must rise from row to row. */
static void put_key(struct output *row, uint32_t key)
{
    sqlite_writer_null(row->writer);
    row->id = key;
}

static void put_number(struct output *row, int64_t value)
{
    sqlite_writer_integer(row->writer, value);
}

static void put_text(struct output *row, const char *text)
{
    sqlite_writer_text(row->writer, text);
}

static void put_index(struct output *row, uint32_t index)
{
    if (index == PROFILE_NONE)
        sqlite_writer_null(row->writer);
    else
        put_number(row, index);
}

static void put_bytes(struct output *row, GBytes *bytes)
{
    size_t size = 0;
    const void *data = bytes ? g_bytes_get_data(bytes, &size) ?: "" : NULL;
    sqlite_writer_blob(row->writer, data, size);
}

static void put_array(struct output *row, GArray *array)
{
    sqlite_writer_blob(row->writer, array->data,
                       (size_t)array->len * g_array_get_element_size(array));
}

static void end_row(struct output *row)
{
    sqlite_writer_end_row(row->writer, row->id++);
}

static int64_t get_number(struct cursor *row)
{
    return sqlite3_column_int64(row->statement, row->column++);
}

static const char *get_optional_text(struct cursor *row)
{
    return (const char *)sqlite3_column_text(row->statement, row->column++);
}

static const char *get_text(struct cursor *row)
{
    return get_optional_text(row) ?: "";
}

static bool skip_null(struct cursor *row)
{
    bool null = sqlite3_column_type(row->statement, row->column) == SQLITE_NULL;
    row->column += null;
    return null;
}

static uint32_t get_index(struct cursor *row, const GArray *items)
{
    uint64_t index = get_number(row);
    row->sound &= index < items->len;
    return index;
}

static uint32_t get_optional_index(struct cursor *row, const GArray *items)
{
    return skip_null(row) ? PROFILE_NONE : get_index(row, items);
}

static GBytes *get_bytes(struct cursor *row)
{
    const void *data = sqlite3_column_blob(row->statement, row->column);
    return g_bytes_new(data, sqlite3_column_bytes(row->statement, row->column++));
}

static void get_array(struct cursor *row, GArray *array)
{
    const void *data = sqlite3_column_blob(row->statement, row->column);
    unsigned size = sqlite3_column_bytes(row->statement, row->column++);
    row->sound &= size % g_array_get_element_size(array) == 0;
    g_array_append_vals(array, data, size / g_array_get_element_size(array));
}

static bool none_or_below(uint32_t index, uint32_t count)
{
    return index == PROFILE_NONE || index < count;
}

static void save_files(struct output *row, const struct listings *listings)
{
    for (uint32_t i = 0; i < listings->files->len; i++) {
        const struct listings_file *file = listings_file_at(listings, i);
        put_key(row, i);
        put_text(row, file->path);
        put_text(row, file->problem);
        put_text(row, file->md5);
        put_number(row, file->built_unix_ns);
        put_bytes(row, file->text);
        end_row(row);
    }
}

static void load_file(struct cursor *row, struct listings *listings,
                      G_GNUC_UNUSED const struct profile *profile)
{
    struct listings_file file = {0};
    int64_t id = get_number(row);
    file.path = get_text(row);
    file.problem = get_optional_text(row);
    file.md5 = get_optional_text(row);
    file.built_unix_ns = get_number(row);
    file.text = skip_null(row) ? NULL : get_bytes(row);
    row->sound &= listings_add_file(listings, file) == id;
}

static void save_excerpts(struct output *row, const struct listings *listings)
{
    for (uint32_t i = 0; i < listings->files->len; i++) {
        const struct listings_file *file = listings_file_at(listings, i);
        if (!file->excerpt)
            continue;
        put_key(row, i);
        put_text(row, file->sha256);
        put_array(row, file->excerpt);
        end_row(row);
    }
}

static void load_excerpt(struct cursor *row, struct listings *listings,
                         G_GNUC_UNUSED const struct profile *profile)
{
    uint32_t index = get_index(row, listings->files);
    struct listings_file *file = row->sound ? listings_file_at(listings, index) : NULL;
    if (!file || !file->text || file->excerpt) {
        row->sound = false;
        return;
    }
    file->sha256 = listings_intern(listings, get_text(row));
    file->excerpt = g_array_new(FALSE, FALSE, sizeof(struct listings_range));
    get_array(row, file->excerpt);
}

static void save_names(struct output *row, const struct listings *listings)
{
    for (uint32_t i = 0; i < listings->names->len; i++) {
        put_key(row, i);
        put_text(row, listings->names->pdata[i]);
        end_row(row);
    }
}

static void load_name(struct cursor *row, struct listings *listings,
                      G_GNUC_UNUSED const struct profile *profile)
{
    int64_t id = get_number(row);
    row->sound &= listings_add_name(listings, get_text(row)) == id;
}

static void save_units(struct output *row, const struct listings *listings)
{
    for (uint32_t i = 0; i < listings->units->len; i++) {
        const struct listings_unit *unit = listings_unit_at(listings, i);
        put_key(row, i);
        put_number(row, unit->module);
        put_text(row, unit->name);
        put_text(row, unit->directory);
        put_text(row, unit->producer);
        put_text(row, unit->remarks_from);
        put_text(row, unit->problem);
        put_number(row, unit->built_unix_ns);
        end_row(row);
    }
}

static void load_unit(struct cursor *row, struct listings *listings, const struct profile *profile)
{
    struct listings_unit unit = {0};
    int64_t id = get_number(row);
    unit.module = get_index(row, profile->modules);
    unit.name = get_text(row);
    unit.directory = get_text(row);
    unit.producer = get_text(row);
    unit.remarks_from = get_optional_text(row);
    unit.problem = get_optional_text(row);
    unit.built_unix_ns = get_number(row);
    row->sound &= listings_add_unit(listings, unit) == id;
}

static void save_remarks(struct output *row, const struct listings *listings)
{
    for (uint32_t i = 0; i < listings->units->len; i++) {
        const struct listings_unit *unit = listings_unit_at(listings, i);
        for (uint32_t j = 0; j < unit->remarks->len; j++) {
            const struct listings_remark *remark = listings_remark_at(unit, j);
            put_number(row, i);
            put_number(row, remark->file);
            put_number(row, remark->line);
            put_text(row, listings_remark_kinds[remark->kind]);
            put_text(row, remark->pass);
            put_text(row, remark->symbol);
            put_text(row, remark->text);
            end_row(row);
        }
    }
}

static void load_remark(struct cursor *row, struct listings *listings,
                        G_GNUC_UNUSED const struct profile *profile)
{
    struct listings_remark remark = {0};
    uint32_t unit = get_index(row, listings->units);
    remark.file = get_index(row, listings->files);
    remark.line = get_number(row);
    const char *kind = get_text(row);
    while (remark.kind < LISTINGS_ANALYSIS && strcmp(kind, listings_remark_kinds[remark.kind]) != 0)
        remark.kind++;
    remark.pass = get_text(row);
    remark.symbol = get_optional_text(row);
    remark.text = get_text(row);
    if (row->sound)
        listings_add_remark(listings, unit, remark);
}

/* One more than the last of the profile's functions that is kept. */
static uint32_t function_limit(const struct listings *listings)
{
    uint32_t limit = 0;
    for (uint32_t i = 0; i < listings->functions->len; i++)
        limit = MAX(limit, listings_function_at(listings, i)->function + 1);
    return limit;
}

static void save_functions(struct output *row, const struct listings *listings)
{
    for (uint32_t i = 0, end = function_limit(listings); i < end; i++) {
        const struct listings_function *function = listings_find_function(listings, i);
        if (!function)
            continue;
        put_key(row, i);
        put_index(row, function->unit);
        put_index(row, function->file);
        put_number(row, function->line);
        put_text(row, function->symbol);
        put_text(row, function->problem);
        put_array(row, function->inlinings);
        end_row(row);
    }
}

static void load_function(struct cursor *row, struct listings *listings,
                          const struct profile *profile)
{
    struct listings_function *function =
        listings_add_function(listings, get_index(row, profile->functions));
    function->unit = get_optional_index(row, listings->units);
    function->file = get_optional_index(row, listings->files);
    function->line = get_number(row);
    function->symbol = listings_intern(listings, get_optional_text(row));
    function->problem = listings_intern(listings, get_optional_text(row));
    get_array(row, function->inlinings);
    for (uint32_t i = 0; i < function->inlinings->len; i++) {
        const struct listings_inlining *inlining = listings_inlining_at(function, i);
        row->sound &= none_or_below(inlining->parent, i) && inlining->name < listings->names->len &&
                      none_or_below(inlining->call_file, listings->files->len);
    }
}

static void save_entries(struct output *row, const struct listings *listings)
{
    for (uint32_t i = 0, end = function_limit(listings); i < end; i++) {
        const struct listings_function *function = listings_find_function(listings, i);
        if (!function || !function->entries->len)
            continue;
        put_key(row, i);
        put_array(row, function->entries);
        end_row(row);
    }
}

static void load_entries(struct cursor *row, struct listings *listings,
                         const struct profile *profile)
{
    struct listings_function *function =
        listings_find_function(listings, get_index(row, profile->functions));
    if (function)
        get_array(row, function->entries);
    row->sound &= function && function->entries->len == function->inlinings->len;
}

static void save_parts(struct output *row, const struct listings *listings)
{
    for (uint32_t i = 0; i < listings->functions->len; i++) {
        const struct listings_function *function = listings_function_at(listings, i);
        for (uint32_t j = 0; j < function->parts->len; j++) {
            const struct listings_part *part = listings_part_at(function, j);
            put_number(row, function->function);
            put_number(row, part->address);
            put_bytes(row, part->bytes);
            put_array(row, part->rows);
            end_row(row);
        }
    }
}

static void load_part(struct cursor *row, struct listings *listings, const struct profile *profile)
{
    struct listings_function *function =
        listings_find_function(listings, get_index(row, profile->functions));
    if (!function) {
        row->sound = false;
        return;
    }
    uint64_t address = get_number(row);
    struct listings_part *part = listings_add_part(function, address, get_bytes(row));
    get_array(row, part->rows);
    for (uint32_t i = 0; i < part->rows->len; i++) {
        const struct listings_row *line = listings_row_at(part, i);
        row->sound &= none_or_below(line->file, listings->files->len) &&
                      none_or_below(line->inlining, function->inlinings->len);
    }
}

static void save_targets(struct output *row, const struct listings *listings)
{
    for (uint32_t i = 0; i < listings->targets->len; i++) {
        struct listings_target target = g_array_index(listings->targets, struct listings_target, i);
        put_number(row, target.module);
        put_number(row, target.address);
        put_text(row, target.name);
        end_row(row);
    }
}

static void load_target(struct cursor *row, struct listings *listings,
                        const struct profile *profile)
{
    struct listings_target target;
    target.module = get_index(row, profile->modules);
    target.address = get_number(row);
    target.name = get_text(row);
    listings_add_target(listings, target);
}

/* A table comes after those that it refers to. */
static const struct table {
    const char *name;
    const char *columns;
    void (*save)(struct output *, const struct listings *);
    void (*load)(struct cursor *, struct listings *, const struct profile *);
    bool optional; /* it came after the first release */
} tables[] = {
    {"listing_files",
     "id INTEGER PRIMARY KEY, path TEXT NOT NULL, problem TEXT, md5 TEXT,"
     " built_unix_ns INTEGER NOT NULL, text BLOB",
     save_files, load_file, false},
    {"listing_excerpts", "file INTEGER PRIMARY KEY, sha256 TEXT NOT NULL, ranges BLOB",
     save_excerpts, load_excerpt, true},
    {"listing_names", "id INTEGER PRIMARY KEY, name TEXT NOT NULL", save_names, load_name, false},
    {"listing_units",
     "id INTEGER PRIMARY KEY, module INTEGER NOT NULL, name TEXT NOT NULL, directory TEXT NOT NULL,"
     " producer TEXT NOT NULL, remarks_from TEXT, problem TEXT, built_unix_ns INTEGER NOT NULL",
     save_units, load_unit, false},
    {"listing_remarks",
     "unit INTEGER NOT NULL, file INTEGER NOT NULL, line INTEGER NOT NULL, kind TEXT NOT NULL,"
     " pass TEXT NOT NULL, symbol TEXT, text TEXT NOT NULL",
     save_remarks, load_remark, false},
    {"listing_functions",
     "function INTEGER PRIMARY KEY, unit INTEGER, file INTEGER, line INTEGER NOT NULL,"
     " symbol TEXT, problem TEXT, inlinings BLOB",
     save_functions, load_function, false},
    {"listing_entries", "function INTEGER PRIMARY KEY, addresses BLOB NOT NULL", save_entries,
     load_entries, true},
    {"listing_parts",
     "function INTEGER NOT NULL, address INTEGER NOT NULL, code BLOB NOT NULL, lines BLOB",
     save_parts, load_part, false},
    {"listing_targets", "module INTEGER NOT NULL, address INTEGER NOT NULL, name TEXT NOT NULL",
     save_targets, load_target, false},
};

static bool fail(sqlite3 *db, GError **error)
{
    g_set_error_literal(error, LISTINGS_ERROR, 0, sqlite3_errmsg(db));
    return false;
}

void listings_save(const struct listings *listings, struct sqlite_writer *writer)
{
    for (const struct table *table = tables; table < tables + G_N_ELEMENTS(tables); table++) {
        if (listings)
            table->save(&(struct output){writer, 1}, listings);
        sqlite_writer_end_table(writer, table->name, table->columns);
    }
}

static bool load_table(const struct table *table, struct listings *listings, sqlite3 *db,
                       const struct profile *profile, GError **error)
{
    if (table->optional && sqlite3_table_column_metadata(db, NULL, table->name, NULL, NULL, NULL,
                                                         NULL, NULL, NULL) != SQLITE_OK)
        return true;
    g_autofree char *sql = g_strdup_printf("SELECT * FROM %s ORDER BY rowid", table->name);
    g_autoptr(sqlite3_stmt) statement = NULL;
    if (sqlite3_prepare_v2(db, sql, -1, &statement, NULL) != SQLITE_OK)
        return fail(db, error);
    int status;
    while ((status = sqlite3_step(statement)) == SQLITE_ROW) {
        struct cursor row = {.statement = statement, .sound = true};
        table->load(&row, listings, profile);
        if (!row.sound) {
            g_set_error(error, LISTINGS_ERROR, 0, "a row of %s is damaged", table->name);
            return false;
        }
    }
    return status == SQLITE_DONE || fail(db, error);
}

struct listings *listings_load(sqlite3 *db, const struct profile *profile, GError **error)
{
    g_autoptr(listings_t) listings = listings_new();
    for (size_t i = 0; i < G_N_ELEMENTS(tables); i++)
        if (!load_table(&tables[i], listings, db, profile, error))
            return NULL;
    listings_sort_targets(listings);
    return g_steal_pointer(&listings);
}
