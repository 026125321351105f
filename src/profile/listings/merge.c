#include "profile/listings.h"
#include "profile/listings/text.h"

struct merge {
    struct listings *into;
    const struct listings *from;
    const uint32_t *module_map;
    uint32_t *file_map, *unit_map;
};

/* Equal for two files only if they are the same version of the same file. */
static char *file_identity(const struct listings_file *file)
{
    g_autofree char *sum = file->excerpt ? g_strconcat("", file->sha256, NULL)
                           : file->text
                               ? g_compute_checksum_for_bytes(G_CHECKSUM_SHA256, file->text)
                               : g_strconcat("no text ", file->md5, NULL);
    return g_strdup_printf("%s\n%s\n%s", file->path, sum, file->problem ?: "");
}

static void merge_files(struct merge *merge)
{
    g_autoptr(GHashTable) known = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (uint32_t i = 0; i < merge->into->files->len; i++)
        g_hash_table_insert(known, file_identity(listings_file_at(merge->into, i)),
                            GUINT_TO_POINTER(i));
    for (uint32_t i = 0; i < merge->from->files->len; i++) {
        struct listings_file file = *listings_file_at(merge->from, i);
        g_autofree char *identity = file_identity(&file);
        void *index;
        if (g_hash_table_lookup_extended(known, identity, NULL, &index)) {
            merge->file_map[i] = GPOINTER_TO_UINT(index);
            /* A header is in doubt if it is newer than any module that was built from it. */
            struct listings_file *same = listings_file_at(merge->into, merge->file_map[i]);
            same->built_unix_ns = MIN(same->built_unix_ns, file.built_unix_ns);
            if (file.text)
                listings_text_unite(same, &file);
            continue;
        }
        if (file.text)
            g_bytes_ref(file.text);
        if (file.excerpt)
            g_array_ref(file.excerpt);
        merge->file_map[i] = listings_add_file(merge->into, file);
    }
}

static uint32_t merged_file(const struct merge *merge, uint32_t file)
{
    return file == PROFILE_NONE ? file : merge->file_map[file];
}

/* A unit is copied when the first function that needs it is. */
static uint32_t merged_unit(struct merge *merge, uint32_t index)
{
    if (index == PROFILE_NONE)
        return index;
    if (merge->unit_map[index] != PROFILE_NONE)
        return merge->unit_map[index];
    struct listings_unit unit = *listings_unit_at(merge->from, index);
    unit.module = merge->module_map[unit.module];
    uint32_t added = merge->unit_map[index] = listings_add_unit(merge->into, unit);
    for (unsigned i = 0; i < unit.remarks->len; i++) {
        struct listings_remark remark = *listings_remark_at(&unit, i);
        remark.file = merged_file(merge, remark.file);
        listings_add_remark(merge->into, added, remark);
    }
    listings_sort_remarks(merge->into, added);
    return added;
}

/* Recordings of one build differ in what they could find, and in what they were asked to keep. */
static int completeness(const struct listings *listings, const struct listings_function *function)
{
    const struct listings_file *file =
        function->file == PROFILE_NONE ? NULL : listings_file_at(listings, function->file);
    bool remarked =
        function->unit != PROFILE_NONE && listings_unit_at(listings, function->unit)->remarks_from;
    return (function->parts->len > 0) + (file != NULL) + (file && file->text) +
           (file && !file->problem) + remarked;
}

static void merge_function(struct merge *merge, const struct listings_function *from,
                           uint32_t function)
{
    struct listings_function *into = listings_find_function(merge->into, function);
    if (into && completeness(merge->into, into) >= completeness(merge->from, from))
        return;
    into = into ?: listings_add_function(merge->into, function);
    g_array_set_size(into->parts, 0);
    g_array_set_size(into->inlinings, 0);
    g_array_append_vals(g_array_set_size(into->entries, 0), from->entries->data,
                        from->entries->len);
    into->unit = merged_unit(merge, from->unit);
    into->file = merged_file(merge, from->file);
    into->line = from->line;
    into->symbol = listings_intern(merge->into, from->symbol);
    into->problem = listings_intern(merge->into, from->problem);
    for (unsigned i = 0; i < from->inlinings->len; i++) {
        struct listings_inlining inlining = *listings_inlining_at(from, i);
        inlining.name = listings_add_name(merge->into, merge->from->names->pdata[inlining.name]);
        inlining.call_file = merged_file(merge, inlining.call_file);
        g_array_append_val(into->inlinings, inlining);
    }
    for (unsigned i = 0; i < from->parts->len; i++) {
        const struct listings_part *part = listings_part_at(from, i);
        struct listings_part *copy =
            listings_add_part(into, part->address, g_bytes_ref(part->bytes));
        for (unsigned j = 0; j < part->rows->len; j++) {
            struct listings_row row = *listings_row_at(part, j);
            row.file = merged_file(merge, row.file);
            g_array_append_val(copy->rows, row);
        }
    }
}

void listings_merge(struct listings **into, const struct listings *from, const uint32_t *module_map,
                    const uint32_t *function_map)
{
    if (!from)
        return;
    if (!*into)
        *into = listings_new();
    g_autofree uint32_t *file_map = g_new(uint32_t, from->files->len);
    g_autofree uint32_t *unit_map = g_new(uint32_t, from->units->len);
    for (unsigned i = 0; i < from->units->len; i++)
        unit_map[i] = PROFILE_NONE;
    struct merge merge = {*into, from, module_map, file_map, unit_map};

    merge_files(&merge);
    for (unsigned i = 0; i < from->functions->len; i++) {
        const struct listings_function *function = listings_function_at(from, i);
        uint32_t merged = function_map[function->function];
        if (merged != PROFILE_NONE)
            merge_function(&merge, function, merged);
    }
    for (unsigned i = 0; i < from->targets->len; i++) {
        struct listings_target target = g_array_index(from->targets, struct listings_target, i);
        target.module = module_map[target.module];
        if (target.module != PROFILE_NONE)
            listings_add_target(*into, target);
    }
    listings_sort_targets(*into);
}
