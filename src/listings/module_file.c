#include "listings/module_file.h"

#include "patch/disassemble.h"
#include "symbols/debug_file.h"
#include "symbols/debug_server.h"

#define PACKAGED_DEBUG_FILES "/usr/lib/debug/"

struct known_references {
    uint64_t end; /* of the code */
    unsigned count;
    struct module_reference references[];
};

static void free_target(void *target)
{
    g_free(((struct module_target *)target)->name);
    g_free(target);
}

static void open_binary(struct module_file *file, const char *build_id)
{
    g_autoptr(GError) error = NULL;
    bool vdso = g_str_equal(file->path, "[vdso]");
    g_autoptr(binary_t) binary =
        vdso ? binary_open_vdso(&error) : binary_open(file->path, file->path, &error);
    if (!binary)
        file->problem = g_strdup_printf("The code is missing: %s.", error->message);
    else if (g_strcmp0(binary_build_id(binary), build_id) != 0)
        file->problem = g_strdup_printf(
            "%s was replaced while the program ran, so its code could not be read.", file->path);
    else
        file->binary = g_steal_pointer(&binary);
    if (vdso && !file->problem)
        file->problem = g_strdup("This is the kernel's code, which has no source lines here.");
}

struct module_file *module_file_open(const char *path, const char *build_id)
{
    struct module_file *file = g_new(struct module_file, 1);
    *file = (struct module_file){
        .path = g_strdup(path),
        .references = g_hash_table_new_full(NULL, NULL, NULL, g_free),
        .known_targets = g_hash_table_new_full(NULL, NULL, NULL, free_target),
    };
    stat(path, &file->status);
    open_binary(file, build_id);
    if (file->binary) {
        file->targets = targets_new(file->binary);
        file->packaged =
            g_str_has_prefix(binary_debug_path(file->binary) ?: "", PACKAGED_DEBUG_FILES);
    }
    return file;
}

void module_file_close(struct module_file *file)
{
    g_clear_pointer(&file->lines, lines_close);
    g_clear_pointer(&file->targets, targets_free);
    g_clear_pointer(&file->binary, binary_close);
    g_hash_table_unref(file->references);
    g_hash_table_unref(file->known_targets);
    g_free(file->problem);
    g_free(file->path);
    g_free(file);
}

/* A debug file may have been fetched since the module was opened. */
static bool has_gained_debug_file(const struct module_file *file)
{
    struct binary *binary = file->binary;
    g_autofree char *path =
        binary && debug_server_is_configured() && !binary_debug_path(binary)
            ? debug_file_find(binary_elf(binary), file->path, binary_build_id(binary))
            : NULL;
    return path;
}

bool module_file_is_current(const struct module_file *file)
{
    struct stat now;
    return !has_gained_debug_file(file) && stat(file->path, &now) == 0 &&
           now.st_dev == file->status.st_dev && now.st_ino == file->status.st_ino &&
           now.st_ctim.tv_sec == file->status.st_ctim.tv_sec &&
           now.st_ctim.tv_nsec == file->status.st_ctim.tv_nsec;
}

struct lines_function *module_file_describe(struct module_file *file, uint64_t address)
{
    if (!file->problem) {
        g_autoptr(GError) error = NULL;
        file->lines = lines_open(file->binary, &error);
        file->problem =
            error ? g_strdup(error->message)
                  : g_strdup_printf("%s has no debug information%s, so there are no source lines. "
                                    "Build with -g%s.",
                                    file->path, file->lines ? " for this function" : "",
                                    file->lines ? "" : ", or install its debug package");
    }
    return file->lines ? lines_function_at(file->lines, address) : NULL;
}

static struct module_target *target_of(struct module_file *file,
                                       struct disassembly_reference reference)
{
    void *key = GSIZE_TO_POINTER(reference.target);
    struct module_target *target = g_hash_table_lookup(file->known_targets, key);
    if (!target) {
        target = g_new(struct module_target, 1);
        *target = (struct module_target){.address = reference.target,
                                         .name = targets_name(file->targets, reference.target)};
        g_hash_table_insert(file->known_targets, key, target);
    }
    struct lines_range piece;
    bool is_cold;
    if (reference.is_jump && !target->is_jumped_to &&
        targets_piece(file->targets, target->address, &piece, &is_cold) && is_cold)
        target->cold = piece;
    target->is_jumped_to |= reference.is_jump;
    return target;
}

static struct known_references *find_references(struct module_file *file, struct lines_range code)
{
    size_t size = code.end - code.start;
    const uint8_t *bytes = binary_bytes(file->binary, code.start, size);
    g_autoptr(GArray) all = g_array_new(FALSE, FALSE, sizeof(struct disassembly_reference));
    disassemble_references(bytes, bytes ? size : 0, code.start, all);

    struct disassembly_reference *outside = (void *)all->data;
    unsigned count = 0;
    for (unsigned i = 0; i < all->len; i++)
        if (outside[i].target - code.start >= size)
            outside[count++] = outside[i];
    struct known_references *known = g_malloc(sizeof *known + count * sizeof *known->references);
    *known = (struct known_references){code.end, count};
    for (unsigned i = 0; i < count; i++)
        known->references[i] =
            (struct module_reference){target_of(file, outside[i]), outside[i].is_jump};
    return known;
}

void module_file_references(struct module_file *file, struct lines_range code, GArray *references)
{
    void *key = GSIZE_TO_POINTER(code.start);
    struct known_references *known = g_hash_table_lookup(file->references, key);
    if (!known || known->end != code.end)
        g_hash_table_insert(file->references, key, known = find_references(file, code));
    g_array_append_vals(references, known->references, known->count);
}
