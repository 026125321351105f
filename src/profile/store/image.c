/*
 * A SQLite file can attack a reader in two ways.
 *
 * It carries SQL of its own, which a plain SELECT runs: a view or a virtual table in place of a
 * table, or a generated column. Even opening it runs some, since SQLite then reads sqlite_stat1,
 * which may have generated columns too. So the schema is read by a parser that is allowed no
 * expression with an operator or an argument, and whatever fails to parse is left out of it. Views
 * and virtual tables are turned off besides, and triggers never fire on a database that is only
 * read.
 *
 * It can also yield far more than its size: through a long default value for a column that its rows
 * lack, or through pages that many rows share. An honest file holds each value once. So each row is
 * charged against the file's size, and SQLite's own memory is limited, for the sake of sorting.
 */
#include "profile/store/image.h"

#include "profile/profile.h"

enum {
    MIN_ROW_BYTES = 4,      /* SQLite's smallest cell */
    MAX_GROWTH = 2,         /* text in UTF-16 can grow by half as it is converted */
    BASE_MEMORY = 32 << 20, /* for the page cache and the schema */
};

static int charge_row(G_GNUC_UNUSED unsigned event, void *self, void *statement,
                      G_GNUC_UNUSED void *unused)
{
    struct store_image *image = self;
    image->bytes_left -= MIN_ROW_BYTES;
    for (int i = sqlite3_data_count(statement); i--;) {
        sqlite3_value *cell = sqlite3_column_value(statement, i);
        int type = sqlite3_value_type(cell);
        if (type == SQLITE_TEXT || type == SQLITE_BLOB)
            image->bytes_left -= sqlite3_value_bytes(cell);
    }
    if (store_image_overflowed(image))
        sqlite3_interrupt(image->db);
    return 0;
}

bool store_image_overflowed(const struct store_image *image)
{
    return image->bytes_left < 0;
}

static void limit_size(struct store_image *image, size_t size)
{
    image->bytes_left = MAX_GROWTH * (int64_t)size;
    sqlite3_trace_v2(image->db, SQLITE_TRACE_ROW, charge_row, image);
    sqlite3_limit(image->db, SQLITE_LIMIT_LENGTH, (int)MIN(image->bytes_left, G_MAXINT));
    sqlite3_hard_heap_limit64(BASE_MEMORY + 2 * image->bytes_left);
}

static bool read_schema(sqlite3 *db)
{
    sqlite3_db_config(db, SQLITE_DBCONFIG_ENABLE_VIEW, 0, NULL);
    sqlite3_db_config(db, SQLITE_DBCONFIG_TRUSTED_SCHEMA, 0, NULL);
    sqlite3_drop_modules(db, NULL);
    /* This setting is also what makes SQLite pass over the entries that it cannot parse. */
    sqlite3_db_config(db, SQLITE_DBCONFIG_WRITABLE_SCHEMA, 1, NULL);
    int usual_depth = sqlite3_limit(db, SQLITE_LIMIT_EXPR_DEPTH, 1);
    int status = sqlite3_exec(db,
                              "PRAGMA cell_size_check = ON; PRAGMA temp_store = MEMORY;"
                              "SELECT 1 FROM sqlite_master WHERE 0",
                              NULL, NULL, NULL);
    sqlite3_limit(db, SQLITE_LIMIT_EXPR_DEPTH, usual_depth);
    return status == SQLITE_OK;
}

struct store_image *store_image_open(char *bytes, size_t size, GError **error)
{
    g_autoptr(store_image_t) image = g_new0(struct store_image, 1);
    int flags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX;
    if (sqlite3_open_v2(":memory:", &image->db, flags, NULL) == SQLITE_OK &&
        sqlite3_deserialize(image->db, "main", (unsigned char *)bytes, (int64_t)size, (int64_t)size,
                            SQLITE_DESERIALIZE_READONLY) == SQLITE_OK) {
        limit_size(image, size);
        if (read_schema(image->db))
            return g_steal_pointer(&image);
    }
    g_set_error_literal(error, PROFILE_ERROR, 0, sqlite3_errmsg(image->db));
    return NULL;
}

void store_image_close(struct store_image *image)
{
    sqlite3_close(image->db);
    sqlite3_hard_heap_limit64(0);
    sqlite3_soft_heap_limit64(0);
    g_free(image);
}
