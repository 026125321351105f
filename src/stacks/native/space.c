#include "stacks/native/space.h"

#include <string.h>

#include "process/mapped_file.h"
#include "stacks/native/jit_names.h"

void space_files_init(struct space_files *files, bool reads_in_background)
{
    *files = (struct space_files){
        function_table_new(),
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)object_free),
        reads_in_background ? object_reader_new() : NULL};
}

void space_files_clear(struct space_files *files)
{
    if (files->reader)
        g_thread_pool_free(files->reader, TRUE, TRUE);
    g_hash_table_unref(files->objects);
    function_table_free(files->functions);
}

static void clear_range(void *range)
{
    g_ref_string_release(((struct code_range *)range)->path);
}

static GArray *ranges_new(void)
{
    GArray *ranges = g_array_new(FALSE, FALSE, sizeof(struct code_range));
    g_array_set_clear_func(ranges, clear_range);
    return ranges;
}

struct space *space_new(pid_t pid, struct space_files *files)
{
    struct space *space = g_new(struct space, 1);
    *space = (struct space){ranges_new(), jit_names_new(pid, files->functions), files};
    return space;
}

void space_free(struct space *space)
{
    g_array_unref(space->ranges);
    jit_names_free(space->jit_names);
    g_free(space);
}

/* Most files of a new process are known, which one stat shows. */
static struct object *known_object(const struct space_files *files, const struct vma *vma)
{
    struct stat file;
    if (!vma->inode)
        return g_hash_table_lookup(files->objects, vma->path);
    g_autofree char *identity =
        stat(vma->path, &file) == 0 && file.st_ino == vma->inode ? binary_identity_of(&file) : NULL;
    return identity ? g_hash_table_lookup(files->objects, identity) : NULL;
}

static struct object *open_object(struct space_files *files, pid_t tid, const struct vma *vma)
{
    struct binary *binary = !strcmp(vma->path, "[vdso]") ? binary_open_vdso(NULL)
                            : vma->inode                 ? mapped_file_open(tid, vma, NULL)
                                                         : NULL;
    if (!binary)
        return NULL;
    const char *identity = vma->inode ? binary_identity(binary) : vma->path;
    struct object *object = g_hash_table_lookup(files->objects, identity);
    if (object) {
        binary_close(binary);
        return object;
    }
    object = object_new(binary, files->functions, files->reader);
    g_hash_table_insert(files->objects, g_strdup(identity), object);
    return object;
}

static struct code_range range_of(struct space *space, pid_t tid, const struct vma *vma)
{
    struct code_range range = {
        vma->start, vma->end, vma->offset, vma->inode, g_ref_string_new(vma->path), NULL, 0};
    const struct code_range *known = space_find(space, vma->start);
    bool same = known && known->inode == range.inode && known->object &&
                known->start - known->offset == range.start - range.offset;
    struct object *object =
        same ? known->object : known_object(space->files, vma) ?: open_object(space->files, tid, vma);
    uint64_t address;
    if (object && binary_address_of_mapping(object_binary(object), vma->offset, &address)) {
        range.object = object;
        range.bias = vma->start - address;
    }
    jit_names_notice_mapping(space->jit_names, vma->path);
    return range;
}

void space_update(struct space *space, pid_t tid, const GArray *vmas)
{
    GArray *ranges = ranges_new();
    for (guint i = 0; i < vmas->len; i++) {
        const struct vma *vma = &g_array_index(vmas, struct vma, i);
        if (!vma->executable)
            continue;
        struct code_range range = range_of(space, tid, vma);
        g_array_append_val(ranges, range);
    }
    g_array_unref(space->ranges);
    space->ranges = ranges;
}

/* The index of the first range that ends after an address. */
static guint first_past(const GArray *ranges, uint64_t address)
{
    guint low = 0;
    for (guint high = ranges->len; low < high;) {
        guint middle = (low + high) / 2;
        if (g_array_index(ranges, struct code_range, middle).end <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* Makes an address the border of two ranges if it is inside one. Returns first_past. */
static guint split_at(GArray *ranges, uint64_t address)
{
    guint index = first_past(ranges, address);
    struct code_range *lower =
        index < ranges->len ? &g_array_index(ranges, struct code_range, index) : NULL;
    if (!lower || lower->start >= address)
        return index;
    struct code_range upper = *lower;
    upper.offset += address - upper.start;
    upper.start = lower->end = address;
    g_ref_string_acquire(upper.path);
    g_array_insert_val(ranges, index + 1, upper);
    return index + 1;
}

void space_add(struct space *space, pid_t tid, const struct vma *vma)
{
    struct code_range range = range_of(space, tid, vma);
    guint first = split_at(space->ranges, vma->start), end = split_at(space->ranges, vma->end);
    g_array_remove_range(space->ranges, first, end - first);
    g_array_insert_val(space->ranges, first, range);
}

void space_inherit(struct space *space, const struct space *parent)
{
    g_array_append_vals(space->ranges, parent->ranges->data, parent->ranges->len);
    for (guint i = 0; i < space->ranges->len; i++)
        g_ref_string_acquire(g_array_index(space->ranges, struct code_range, i).path);
}

const struct code_range *space_find(const struct space *space, uint64_t address)
{
    guint index = first_past(space->ranges, address);
    if (index == space->ranges->len)
        return NULL;
    const struct code_range *range = &g_array_index(space->ranges, struct code_range, index);
    return range->start <= address ? range : NULL;
}
