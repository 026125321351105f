/* Whatever the writer is given, SQLite must find the file sound and read the same values back. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#include <cmocka.h>
#include <sqlite3.h>

#include "profile/store/sqlite_writer.h"

enum {
    PAGE_BYTES = 4096,
    APPLICATION_ID = 0x12345678,
    USER_VERSION = 7
};

static struct sqlite_writer *new_writer(uint32_t page_bytes)
{
    return sqlite_writer_new((struct sqlite_header){page_bytes, APPLICATION_ID, USER_VERSION});
}

static sqlite3_stmt *prepare(sqlite3 *db, const char *sql)
{
    sqlite3_stmt *statement = NULL;
    assert_int_equal(sqlite3_prepare_v2(db, sql, -1, &statement, NULL), SQLITE_OK);
    return statement;
}

static void assert_answer(sqlite3 *db, const char *sql, const char *answer)
{
    sqlite3_stmt *statement = prepare(db, sql);
    assert_int_equal(sqlite3_step(statement), SQLITE_ROW);
    assert_string_equal(sqlite3_column_text(statement, 0), answer);
    sqlite3_finalize(statement);
}

/* Frees the writer. */
static sqlite3 *open_written(struct sqlite_writer *writer)
{
    char *bytes;
    size_t size;
    FILE *stream = open_memstream(&bytes, &size);
    sqlite_writer_finish(writer, stream);
    fclose(stream);
    sqlite_writer_free(writer);

    sqlite3 *db;
    sqlite3_open(":memory:", &db);
    sqlite3_deserialize(db, "main", memcpy(sqlite3_malloc64(size), bytes, size), (int64_t)size,
                        (int64_t)size,
                        SQLITE_DESERIALIZE_FREEONCLOSE | SQLITE_DESERIALIZE_RESIZEABLE);
    free(bytes);
    assert_answer(db, "PRAGMA integrity_check", "ok");
    return db;
}

static void integers_of_every_width(G_GNUC_UNUSED void **state)
{
    g_autoptr(GArray) values = g_array_new(FALSE, FALSE, sizeof(int64_t));
    for (unsigned bit = 0; bit < 64; bit++) {
        uint64_t power = 1ULL << bit;
        g_array_append_vals(values, (uint64_t[]){power - 1, power, -power, -power - 1}, 4);
    }
    struct sqlite_writer *writer = new_writer(PAGE_BYTES);
    for (guint i = 0; i < values->len; i++) {
        sqlite_writer_integer(writer, g_array_index(values, int64_t, i));
        sqlite_writer_end_row(writer, UINT32_MAX - values->len + i);
    }
    sqlite_writer_end_table(writer, "t", "n INTEGER");

    sqlite3 *db = open_written(writer);
    sqlite3_stmt *rows = prepare(db, "SELECT rowid, n FROM t");
    for (guint i = 0; i < values->len; i++) {
        assert_int_equal(sqlite3_step(rows), SQLITE_ROW);
        assert_int_equal(sqlite3_column_int64(rows, 0), UINT32_MAX - values->len + i);
        assert_int_equal(sqlite3_column_int64(rows, 1), g_array_index(values, int64_t, i));
    }
    sqlite3_finalize(rows);
    sqlite3_close(db);
}

/* These sizes meet each way of dividing a record between its leaf and overflow pages, and make a
 * tree of three levels. */
static void blobs_of_every_size(G_GNUC_UNUSED void **state)
{
    static uint8_t bytes[2 * PAGE_BYTES + 600];
    for (size_t i = 0; i < sizeof bytes; i++)
        bytes[i] = (uint8_t)(i % 251);
    struct sqlite_writer *writer = new_writer(PAGE_BYTES);
    for (uint32_t size = 0; size <= sizeof bytes; size++) {
        sqlite_writer_null(writer);
        sqlite_writer_blob(writer, bytes, size);
        sqlite_writer_end_row(writer, size);
    }
    sqlite_writer_end_table(writer, "t", "id INTEGER PRIMARY KEY, b BLOB NOT NULL");

    sqlite3 *db = open_written(writer);
    sqlite3_stmt *row = prepare(db, "SELECT b FROM t WHERE id = ?");
    for (uint32_t size = 1; size <= sizeof bytes; size++) {
        sqlite3_bind_int64(row, 1, size);
        assert_int_equal(sqlite3_step(row), SQLITE_ROW);
        assert_int_equal(sqlite3_column_bytes(row, 0), size);
        assert_true(memcmp(sqlite3_column_blob(row, 0), bytes, size) == 0);
        sqlite3_reset(row);
    }
    sqlite3_finalize(row);
    sqlite3_close(db);
}

/* Around 127 columns, the size of a record's header needs a second byte. */
static void tables_of_every_width(G_GNUC_UNUSED void **state)
{
    struct sqlite_writer *writer = new_writer(4 * PAGE_BYTES);
    g_autoptr(GString) columns = g_string_new("last");
    for (int width = 1; width <= 140; width++) {
        for (int i = 1; i < width; i++)
            sqlite_writer_text(writer, NULL);
        sqlite_writer_text(writer, "end");
        sqlite_writer_end_row(writer, 0);
        g_autofree char *name = g_strdup_printf("t%d", width);
        sqlite_writer_end_table(writer, name, columns->str);
        g_string_prepend(g_string_prepend_c(columns, ','), name);
    }

    sqlite3 *db = open_written(writer);
    for (int width = 1; width <= 140; width++) {
        g_autofree char *sql = g_strdup_printf("SELECT last FROM t%d", width);
        assert_answer(db, sql, "end");
    }
    sqlite3_close(db);
}

static void sqlite_can_change_the_file(G_GNUC_UNUSED void **state)
{
    struct sqlite_writer *writer = new_writer(PAGE_BYTES);
    sqlite_writer_end_table(writer, "empty", "n");
    sqlite_writer_add_view(writer, "counted", "SELECT count(*) FROM empty");

    sqlite3 *db = open_written(writer);
    assert_answer(db, "PRAGMA application_id", "305419896");
    assert_answer(db, "PRAGMA user_version", "7");
    assert_answer(db, "SELECT * FROM counted", "0");
    assert_int_equal(
        sqlite3_exec(db, "INSERT INTO empty VALUES (1); CREATE TABLE more (n)", NULL, NULL, NULL),
        SQLITE_OK);
    assert_answer(db, "SELECT * FROM counted", "1");
    assert_answer(db, "PRAGMA integrity_check", "ok");
    sqlite3_close(db);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(integers_of_every_width),
        cmocka_unit_test(blobs_of_every_size),
        cmocka_unit_test(tables_of_every_width),
        cmocka_unit_test(sqlite_can_change_the_file),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
