#include "stacks/native/space.h"

#include <string.h>

#include "process/mapped_file.h"
#include "stacks/native/jit_names.h"

GHashTable *space_objects_new(void)
{
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)object_free);
}

static void clear_range(void *range)
{
    g_free(((struct code_range *)range)->path);
}

static GArray *ranges_new(void)
{
    GArray *ranges = g_array_new(FALSE, FALSE, sizeof(struct code_range));
    g_array_set_clear_func(ranges, clear_range);
    return ranges;
}

struct space *space_new(pid_t pid, struct function_table *functions, GHashTable *objects)
{
    struct space *space = g_new(struct space, 1);
    *space = (struct space){ranges_new(), jit_names_new(pid, functions), functions, objects};
    return space;
}

void space_free(struct space *space)
{
    g_array_unref(space->ranges);
    jit_names_free(space->jit_names);
    g_free(space);
}

static struct object *open_object(struct space *space, pid_t tid, const struct vma *vma)
{
    struct binary *binary = !strcmp(vma->path, "[vdso]") ? binary_open_vdso(NULL)
                            : vma->inode                 ? mapped_file_open(tid, vma, NULL)
                                                         : NULL;
    if (!binary)
        return NULL;
    struct object *object = g_hash_table_lookup(space->objects, binary_identity(binary));
    if (object) {
        binary_close(binary);
        return object;
    }
    object = object_new(binary, space->functions);
    g_hash_table_insert(space->objects, g_strdup(binary_identity(binary)), object);
    return object;
}

void space_update(struct space *space, pid_t tid, const GArray *vmas)
{
    GArray *ranges = ranges_new();
    for (guint i = 0; i < vmas->len; i++) {
        const struct vma *vma = &g_array_index(vmas, struct vma, i);
        if (!vma->executable)
            continue;
        struct code_range range = {
            vma->start, vma->end, vma->offset, vma->inode, g_strdup(vma->path), NULL, 0};
        const struct code_range *known = space_find(space, vma->start);
        bool same = known && known->inode == range.inode && known->object &&
                    known->start - known->offset == range.start - range.offset;
        struct object *object = same ? known->object : open_object(space, tid, vma);
        uint64_t address;
        if (object && binary_address_of_mapping(object_binary(object), vma->offset, &address)) {
            range.object = object;
            range.bias = vma->start - address;
        }
        jit_names_notice_mapping(space->jit_names, vma->path);
        g_array_append_val(ranges, range);
    }
    g_array_unref(space->ranges);
    space->ranges = ranges;
}

const struct code_range *space_find(const struct space *space, uint64_t address)
{
    for (size_t low = 0, high = space->ranges->len; low < high;) {
        size_t middle = (low + high) / 2;
        const struct code_range *range = &g_array_index(space->ranges, struct code_range, middle);
        if (address < range->start)
            high = middle;
        else if (address >= range->end)
            low = middle + 1;
        else
            return range;
    }
    return NULL;
}
