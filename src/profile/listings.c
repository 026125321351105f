#include "profile/listings.h"

const char *const listings_remark_kinds[] = {"passed", "missed", "analysis"};

static GArray *array_of(size_t size, GDestroyNotify clear)
{
    GArray *array = g_array_new(FALSE, TRUE, size);
    g_array_set_clear_func(array, clear);
    return array;
}

void listings_set_text(struct listings_file *file, GBytes *text)
{
    g_clear_pointer(&file->text, g_bytes_unref);
    g_clear_pointer(&file->excerpt, g_array_unref);
    file->text = text;
}

static void clear_file(void *item)
{
    listings_set_text(item, NULL);
}

static void clear_unit(void *item)
{
    g_array_unref(((struct listings_unit *)item)->remarks);
}

static void clear_part(void *item)
{
    struct listings_part *part = item;
    g_bytes_unref(part->bytes);
    g_array_unref(part->rows);
}

static void clear_function(void *item)
{
    struct listings_function *function = item;
    g_array_unref(function->parts);
    g_array_unref(function->inlinings);
    g_array_unref(function->entries);
}

struct listings *listings_new(void)
{
    struct listings *listings = g_new(struct listings, 1);
    *listings = (struct listings){
        .files = array_of(sizeof(struct listings_file), clear_file),
        .units = array_of(sizeof(struct listings_unit), clear_unit),
        .functions = array_of(sizeof(struct listings_function), clear_function),
        .targets = array_of(sizeof(struct listings_target), NULL),
        .names = g_ptr_array_new(),
        .strings = g_string_chunk_new(1 << 14),
        .function_index = g_hash_table_new(NULL, NULL),
        .name_index = g_hash_table_new(g_str_hash, g_str_equal),
    };
    return listings;
}

void listings_free(struct listings *listings)
{
    if (!listings)
        return;
    g_array_unref(listings->files);
    g_array_unref(listings->units);
    g_array_unref(listings->functions);
    g_array_unref(listings->targets);
    g_ptr_array_unref(listings->names);
    g_string_chunk_free(listings->strings);
    g_hash_table_unref(listings->function_index);
    g_hash_table_unref(listings->name_index);
    g_free(listings);
}

const char *listings_intern(struct listings *listings, const char *text)
{
    /* Thousands of functions in a row may have the same problem. */
    if (text && g_strcmp0(text, listings->last_string) != 0)
        listings->last_string = g_string_chunk_insert_const(listings->strings, text);
    return text ? listings->last_string : NULL;
}

uint32_t listings_add_file(struct listings *listings, struct listings_file file)
{
    file.path = listings_intern(listings, file.path);
    file.problem = listings_intern(listings, file.problem);
    file.sha256 = listings_intern(listings, file.sha256);
    file.md5 = listings_intern(listings, file.md5);
    return g_array_append_val(listings->files, file)->len - 1;
}

uint32_t listings_add_unit(struct listings *listings, struct listings_unit unit)
{
    unit.name = listings_intern(listings, unit.name);
    unit.directory = listings_intern(listings, unit.directory);
    unit.producer = listings_intern(listings, unit.producer);
    unit.remarks_from = listings_intern(listings, unit.remarks_from);
    unit.problem = listings_intern(listings, unit.problem);
    unit.remarks = array_of(sizeof(struct listings_remark), NULL);
    return g_array_append_val(listings->units, unit)->len - 1;
}

void listings_add_remark(struct listings *listings, uint32_t unit, struct listings_remark remark)
{
    remark.pass = listings_intern(listings, remark.pass);
    remark.symbol = listings_intern(listings, remark.symbol);
    remark.text = listings_intern(listings, remark.text);
    g_array_append_val(listings_unit_at(listings, unit)->remarks, remark);
}

void listings_add_target(struct listings *listings, struct listings_target target)
{
    target.name = g_string_chunk_insert(listings->strings, target.name);
    g_array_append_val(listings->targets, target);
}

uint32_t listings_add_name(struct listings *listings, const char *name)
{
    void *index;
    if (g_hash_table_lookup_extended(listings->name_index, name, NULL, &index))
        return GPOINTER_TO_UINT(index);
    char *copy = g_string_chunk_insert(listings->strings, name);
    g_hash_table_insert(listings->name_index, copy, GUINT_TO_POINTER(listings->names->len));
    g_ptr_array_add(listings->names, copy);
    return listings->names->len - 1;
}

struct listings_function *listings_add_function(struct listings *listings, uint32_t function)
{
    struct listings_function added = {
        .function = function,
        .unit = PROFILE_NONE,
        .file = PROFILE_NONE,
        .parts = array_of(sizeof(struct listings_part), clear_part),
        .inlinings = array_of(sizeof(struct listings_inlining), NULL),
        .entries = array_of(sizeof(uint64_t), NULL),
    };
    uint32_t index = g_array_append_val(listings->functions, added)->len - 1;
    g_hash_table_insert(listings->function_index, GUINT_TO_POINTER(function),
                        GUINT_TO_POINTER(index));
    return listings_function_at(listings, index);
}

struct listings_part *listings_add_part(struct listings_function *function, uint64_t address,
                                        GBytes *bytes)
{
    struct listings_part part = {address, bytes, array_of(sizeof(struct listings_row), NULL)};
    g_array_append_val(function->parts, part);
    return listings_part_at(function, function->parts->len - 1);
}

static int compare_targets(const void *left, const void *right)
{
    const struct listings_target *a = left, *b = right;
    if (a->module != b->module)
        return a->module < b->module ? -1 : 1;
    return (a->address > b->address) - (a->address < b->address);
}

void listings_sort_targets(struct listings *listings)
{
    g_array_sort(listings->targets, compare_targets);
    struct listings_target *targets = (void *)listings->targets->data;
    unsigned kept = 0;
    for (unsigned i = 0; i < listings->targets->len; i++)
        if (!kept || compare_targets(&targets[kept - 1], &targets[i]))
            targets[kept++] = targets[i];
    g_array_set_size(listings->targets, kept);
}

static int compare_remarks(const void *left, const void *right)
{
    const struct listings_remark *a = left, *b = right;
    if (a->file != b->file)
        return a->file < b->file ? -1 : 1;
    return (a->line > b->line) - (a->line < b->line);
}

void listings_sort_remarks(struct listings *listings, uint32_t unit)
{
    g_array_sort(listings_unit_at(listings, unit)->remarks, compare_remarks);
}

struct listings_function *listings_find_function(const struct listings *listings, uint32_t function)
{
    void *index;
    if (!listings || !g_hash_table_lookup_extended(listings->function_index,
                                                   GUINT_TO_POINTER(function), NULL, &index))
        return NULL;
    return listings_function_at(listings, GPOINTER_TO_UINT(index));
}

const char *listings_target_name(const struct listings *listings, uint32_t module, uint64_t address)
{
    struct listings_target key = {.module = module, .address = address};
    unsigned index;
    if (!g_array_binary_search(listings->targets, &key, compare_targets, &index))
        return NULL;
    return g_array_index(listings->targets, struct listings_target, index).name;
}
