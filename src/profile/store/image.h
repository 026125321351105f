/* Opens the bytes of a SQLite file that may have been made to harm whoever reads it. */
#pragma once

#include <glib.h>
#include <sqlite3.h>
#include <stdbool.h>

typedef struct store_image {
    sqlite3 *db;        /* read-only */
    int64_t bytes_left; /* of what its queries may yield */
} store_image_t;

/* The bytes must outlast the image. Only one image may be open at a time. */
struct store_image *store_image_open(char *bytes, size_t size, GError **error);
void store_image_close(struct store_image *image);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(store_image_t, store_image_close)

/* Whether a query was interrupted because the file yielded more than its size can hold. */
bool store_image_overflowed(const struct store_image *image);
