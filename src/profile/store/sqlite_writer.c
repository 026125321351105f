/*
 * This follows "Database File Format" in SQLite's documentation. A table is a b-tree. Its leaves
 * are filled one after another, and the levels above them are made when the table ends. Page 1 is
 * the root of the table of tables, after the file's header. Numbers are big-endian.
 *
 *   page:           | header | a 2-byte offset for each cell -> ...  <- cells |
 *   leaf cell:      | record's size | row id | record, or its start | first overflow page |
 *   interior cell:  | child page | the child's last row id |
 *   record:         | header's size | a type for each column | the values |
 *   overflow page:  | next overflow page, or 0 | more of the record |
 */
#include "profile/store/sqlite_writer.h"

#include <sqlite3.h>
#include <stdbool.h>
#include <string.h>

enum {
    FILE_HEADER_BYTES = 100,
    LEAF = 13,
    LEAF_HEADER_BYTES = 8,
    INTERIOR = 5,
    INTERIOR_HEADER_BYTES = 12,
    OFFSET_BYTES = 2,
    PAGE_NUMBER_BYTES = 4,
    MAX_VARINT_BYTES = 8,
    LOCK_BYTE = 1 << 30, /* the page that holds this offset is never used */
    CHUNK_BYTES = 256 << 10
};

enum column_type {
    TYPE_NULL = 0,
    TYPE_48_BITS = 5, /* 1 to 4 are integers of so many bytes */
    TYPE_64_BITS = 6,
    TYPE_ZERO = 8,
    TYPE_BLOB = 12, /* plus twice the size */
    TYPE_TEXT = 13
};

struct buffer {
    uint8_t *bytes;
    size_t size, room;
};

/* A page that is being filled with cells. */
struct page {
    uint32_t number; /* 0 for none */
    uint8_t *bytes, *header;
    uint8_t *free_start, *free_end;
    unsigned cells;
};

struct child {
    uint32_t page, last_id;
};

struct schema_entry {
    const char *type;
    char *name, *sql;
    uint32_t root;
};

struct sqlite_writer {
    struct sqlite_header header;
    GPtrArray *chunks; /* of pages */
    uint32_t page_count;
    struct buffer types, values, record; /* of the row at hand */
    struct page leaf;
    uint32_t last_id;
    GArray *children; /* struct child: the table's finished leaves */
    GArray *schema;   /* struct schema_entry */
};

static void store_big_endian(uint8_t *at, uint64_t value, unsigned size)
{
    while (size--) {
        at[size] = (uint8_t)value;
        value >>= 8;
    }
}

/* The form with nine bytes, for values from 2^56, is never needed. */
static inline unsigned varint_size(uint64_t value)
{
    return (g_bit_storage(value) + 6) / 7;
}

static inline uint8_t *store_varint(uint8_t *at, uint64_t value)
{
    for (unsigned shift = 7 * (varint_size(value) - 1); shift; shift -= 7)
        *at++ = (uint8_t)(value >> shift) | 0x80;
    *at = value & 0x7f;
    return at + 1;
}

/* Returns the buffer's end, with room for `size` more bytes. */
static inline uint8_t *room_for(struct buffer *buffer, size_t size)
{
    if (size > buffer->room - buffer->size)
        buffer->bytes = g_realloc(buffer->bytes, buffer->room = 2 * (buffer->size + size));
    return buffer->bytes + buffer->size;
}

static uint8_t *page_at(const struct sqlite_writer *writer, uint32_t number)
{
    size_t offset = (size_t)(number - 1) * writer->header.page_bytes;
    return (uint8_t *)writer->chunks->pdata[offset / CHUNK_BYTES] + offset % CHUNK_BYTES;
}

static uint32_t add_page(struct sqlite_writer *writer)
{
    size_t offset;
    do {
        offset = (size_t)writer->page_count++ * writer->header.page_bytes;
        if (offset % CHUNK_BYTES == 0)
            g_ptr_array_add(writer->chunks, g_malloc(CHUNK_BYTES));
        memset(page_at(writer, writer->page_count), 0, writer->header.page_bytes);
    } while (offset == LOCK_BYTE);
    return writer->page_count;
}

static struct page open_page(const struct sqlite_writer *writer, uint32_t number, uint8_t kind)
{
    uint8_t *bytes = page_at(writer, number), *header = bytes + (number == 1) * FILE_HEADER_BYTES;
    *header = kind;
    return (struct page){number,
                         bytes,
                         header,
                         header + (kind == LEAF ? LEAF_HEADER_BYTES : INTERIOR_HEADER_BYTES),
                         bytes + writer->header.page_bytes,
                         0};
}

static uint8_t *add_cell(struct page *page, size_t size)
{
    page->free_end -= size;
    store_big_endian(page->free_start, (uint64_t)(page->free_end - page->bytes), OFFSET_BYTES);
    page->free_start += OFFSET_BYTES;
    page->cells++;
    return page->free_end;
}

static struct child close_page(struct page *page, uint32_t last_id)
{
    struct child child = {page->number, last_id};
    store_big_endian(page->header + 3, page->cells, 2);
    store_big_endian(page->header + 5, (uint64_t)(page->free_end - page->bytes), 2);
    *page = (struct page){0};
    return child;
}

static void close_leaf(struct sqlite_writer *writer)
{
    struct child leaf = close_page(&writer->leaf, writer->last_id);
    g_array_append_val(writer->children, leaf);
}

static inline void add_type(struct sqlite_writer *writer, uint64_t type)
{
    uint8_t *end = store_varint(room_for(&writer->types, MAX_VARINT_BYTES), type);
    writer->types.size = (size_t)(end - writer->types.bytes);
}

void sqlite_writer_null(struct sqlite_writer *writer)
{
    add_type(writer, TYPE_NULL);
}

void sqlite_writer_integer(struct sqlite_writer *writer, int64_t value)
{
    /* By the number of bytes that the value and its sign take, or 0 for a 0 or a 1. */
    static const uint8_t sizes[] = {0, 1, 2, 3, 4, 6, 6, 8, 8};
    static const uint8_t types[] = {TYPE_ZERO,    1,           2, 3, 4, TYPE_48_BITS, TYPE_48_BITS,
                                    TYPE_64_BITS, TYPE_64_BITS};
    unsigned needed = (uint64_t)value > 1 ? (71 - __builtin_clrsbll(value)) / 8 : 0;
    uint64_t bytes = GUINT64_TO_BE((uint64_t)value << (64 - 8 * sizes[needed]) % 64);
    memcpy(room_for(&writer->values, sizeof bytes), &bytes, sizeof bytes);
    writer->values.size += sizes[needed];
    *room_for(&writer->types, 1) = types[needed] + (value == 1);
    writer->types.size++;
}

static void add_bytes(struct sqlite_writer *writer, enum column_type type, const void *bytes,
                      size_t size)
{
    add_type(writer, bytes ? type + 2 * size : TYPE_NULL);
    if (bytes) {
        memcpy(room_for(&writer->values, size), bytes, size);
        writer->values.size += size;
    }
}

void sqlite_writer_text(struct sqlite_writer *writer, const char *text)
{
    add_bytes(writer, TYPE_TEXT, text, text ? strlen(text) : 0);
}

void sqlite_writer_blob(struct sqlite_writer *writer, const void *bytes, size_t size)
{
    add_bytes(writer, TYPE_BLOB, bytes, size);
}

/* How much of a record stays in its leaf. The format prescribes these numbers. */
static size_t local_size(size_t page_bytes, size_t size)
{
    size_t most = page_bytes - 35;
    if (size <= most)
        return size;
    size_t least = (page_bytes - 12) * 32 / 255 - 23;
    size_t rest = least + (size - least) % (page_bytes - PAGE_NUMBER_BYTES);
    return rest <= most ? rest : least;
}

/* `link` is where the first page's number goes. */
static void add_overflow(struct sqlite_writer *writer, uint8_t *link, const uint8_t *bytes,
                         size_t size)
{
    for (size_t room = writer->header.page_bytes - PAGE_NUMBER_BYTES, done = 0; done < size;
         done += room) {
        uint32_t number = add_page(writer);
        store_big_endian(link, number, PAGE_NUMBER_BYTES);
        link = page_at(writer, number);
        memcpy(link + PAGE_NUMBER_BYTES, bytes + done, MIN(room, size - done));
    }
}

void sqlite_writer_end_row(struct sqlite_writer *writer, uint32_t id)
{
    /* The header's size counts its own bytes. */
    size_t header = writer->types.size + varint_size(writer->types.size + 1);
    header = writer->types.size + varint_size(header);
    size_t size = header + writer->values.size, local = local_size(writer->header.page_bytes, size);
    size_t cell_size =
        varint_size(size) + varint_size(id) + local + (local < size ? PAGE_NUMBER_BYTES : 0);

    struct page *leaf = &writer->leaf;
    if (leaf->number && cell_size + OFFSET_BYTES > (size_t)(leaf->free_end - leaf->free_start))
        close_leaf(writer);
    if (!leaf->number)
        *leaf = open_page(writer, add_page(writer), LEAF);
    uint8_t *cell = store_varint(store_varint(add_cell(leaf, cell_size), size), id);
    uint8_t *record = local < size ? room_for(&writer->record, size) : cell;
    memcpy(mempcpy(store_varint(record, header), writer->types.bytes, writer->types.size),
           writer->values.bytes, writer->values.size);
    if (local < size)
        add_overflow(writer, mempcpy(cell, record, local), record + local, size - local);
    writer->types.size = writer->values.size = 0;
    writer->last_id = id;
}

/* The last child has no cell, but a place in the header. */
static struct child fill_interior(struct sqlite_writer *writer, uint32_t number,
                                  const struct child *children, size_t count)
{
    struct page page = open_page(writer, number, INTERIOR);
    for (const struct child *child = children; child < children + count - 1; child++) {
        uint8_t *cell = add_cell(&page, PAGE_NUMBER_BYTES + varint_size(child->last_id));
        store_big_endian(cell, child->page, PAGE_NUMBER_BYTES);
        store_varint(cell + PAGE_NUMBER_BYTES, child->last_id);
    }
    store_big_endian(page.header + LEAF_HEADER_BYTES, children[count - 1].page, PAGE_NUMBER_BYTES);
    return close_page(&page, children[count - 1].last_id);
}

/* Adds the levels above the leaves, and returns the root. Only page 1 may have a single child. */
static uint32_t end_tree(struct sqlite_writer *writer, bool is_schema)
{
    if (!writer->leaf.number)
        writer->leaf = open_page(writer, add_page(writer), LEAF);
    close_leaf(writer);

    size_t max_children = (writer->header.page_bytes - FILE_HEADER_BYTES - INTERIOR_HEADER_BYTES) /
                          (OFFSET_BYTES + PAGE_NUMBER_BYTES + varint_size(UINT32_MAX));
    struct child *level = (void *)writer->children->data;
    size_t count = writer->children->len;
    while (count > (is_schema ? max_children : 1)) {
        size_t parents = (count + max_children - 1) / max_children;
        for (size_t i = 0; i < parents; i++) {
            size_t first = count * i / parents, end = count * (i + 1) / parents;
            level[i] = fill_interior(writer, add_page(writer), level + first, end - first);
        }
        count = parents;
    }
    uint32_t root = is_schema ? fill_interior(writer, 1, level, count).page : level->page;
    g_array_set_size(writer->children, 0);
    return root;
}

void sqlite_writer_end_table(struct sqlite_writer *writer, const char *name, const char *columns)
{
    struct schema_entry entry = {"table", g_strdup(name),
                                 g_strdup_printf("CREATE TABLE %s (%s)", name, columns),
                                 end_tree(writer, false)};
    g_array_append_val(writer->schema, entry);
}

void sqlite_writer_add_view(struct sqlite_writer *writer, const char *name, const char *select)
{
    struct schema_entry entry = {"view", g_strdup(name),
                                 g_strdup_printf("CREATE VIEW %s AS\n%s", name, select), 0};
    g_array_append_val(writer->schema, entry);
}

static void add_schema(struct sqlite_writer *writer)
{
    for (guint i = 0; i < writer->schema->len; i++) {
        const struct schema_entry *entry = &g_array_index(writer->schema, struct schema_entry, i);
        sqlite_writer_text(writer, entry->type);
        sqlite_writer_text(writer, entry->name);
        sqlite_writer_text(writer, entry->name); /* of the table that it belongs to */
        sqlite_writer_integer(writer, entry->root);
        sqlite_writer_text(writer, entry->sql);
        sqlite_writer_end_row(writer, i + 1);
    }
    end_tree(writer, true);
}

static void add_file_header(const struct sqlite_writer *writer)
{
    const struct {
        uint32_t offset, size, value;
    } fields[] = {
        {16, 2, writer->header.page_bytes},
        {18, 2, 0x0101},   /* it is written and read with a rollback journal */
        {21, 3, 0x402020}, /* the fractions of local_size, which are fixed */
        {24, 4, 1},        /* the count of changes */
        {28, 4, writer->page_count},
        {40, 4, 1}, /* the count of changes to the schema */
        {44, 4, 4}, /* the format of records */
        {56, 4, SQLITE_UTF8},
        {60, 4, writer->header.user_version},
        {68, 4, writer->header.application_id},
        {92, 4, 1}, /* the change for which the page count holds */
        {96, 4, SQLITE_VERSION_NUMBER},
    };
    uint8_t *start = page_at(writer, 1);
    memcpy(start, "SQLite format 3", sizeof "SQLite format 3");
    for (size_t i = 0; i < G_N_ELEMENTS(fields); i++)
        store_big_endian(start + fields[i].offset, fields[i].value, fields[i].size);
}

void sqlite_writer_finish(struct sqlite_writer *writer, FILE *out)
{
    add_schema(writer);
    add_file_header(writer);
    size_t size = (size_t)writer->page_count * writer->header.page_bytes;
    for (size_t done = 0; done < size && !ferror(out); done += CHUNK_BYTES)
        fwrite(writer->chunks->pdata[done / CHUNK_BYTES], 1, MIN(CHUNK_BYTES, size - done), out);
}

static void clear_entry(void *item)
{
    struct schema_entry *entry = item;
    g_free(entry->name);
    g_free(entry->sql);
}

struct sqlite_writer *sqlite_writer_new(struct sqlite_header header)
{
    struct sqlite_writer *writer = g_new(struct sqlite_writer, 1);
    *writer = (struct sqlite_writer){
        .header = header,
        .chunks = g_ptr_array_new_with_free_func(g_free),
        .children = g_array_new(FALSE, FALSE, sizeof(struct child)),
        .schema = g_array_new(FALSE, FALSE, sizeof(struct schema_entry)),
    };
    g_array_set_clear_func(writer->schema, clear_entry);
    room_for(&writer->values, header.page_bytes);
    add_page(writer);
    return writer;
}

void sqlite_writer_free(struct sqlite_writer *writer)
{
    g_ptr_array_unref(writer->chunks);
    g_array_unref(writer->children);
    g_array_unref(writer->schema);
    g_free(writer->types.bytes);
    g_free(writer->values.bytes);
    g_free(writer->record.bytes);
    g_free(writer);
}
