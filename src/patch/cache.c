#include "patch/cache.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#define CACHE_LIMIT (512L << 20)
#define SUFFIX      ".plan"

struct entry {
    char *path;
    time_t used;
    off_t size;
};

/* A plan is code that will run in the user's programs. */
static bool is_private(const struct stat *status)
{
    return status->st_uid == geteuid() && !(status->st_mode & (S_IWGRP | S_IWOTH));
}

static void add_text(GChecksum *key, const char *text)
{
    g_checksum_update(key, (const guchar *)(text ? text : ""), -1);
    g_checksum_update(key, (const guchar *)"\n", 1);
}

char *cache_path(struct binary *binary, const struct plan_options *options)
{
    g_autofree char *folder = g_build_filename(g_get_user_cache_dir(), "calltime", NULL);
    struct stat status;
    if (g_mkdir_with_parents(folder, S_IRWXU) || stat(folder, &status) ||
        status.st_uid != geteuid() ||
        ((status.st_mode & (S_IRWXG | S_IRWXO)) && chmod(folder, status.st_mode & S_IRWXU)))
        return NULL;

    const char *debug_path = binary_debug_path(binary);
    g_autoptr(binary_t) debug = debug_path ? binary_open(debug_path, debug_path, NULL) : NULL;
    g_autoptr(GChecksum) key = g_checksum_new(G_CHECKSUM_SHA1);
    add_text(key, PLANNER_HASH);
    add_text(key, binary_build_id(binary));
    add_text(key, binary_identity(binary));
    add_text(key, debug ? binary_identity(debug) : NULL);
    guchar modes[] = {options->essentials_only, options->never_chosen, options->events_only,
                      options->instructions, options->every_syscall};
    g_checksum_update(key, modes, sizeof modes);
    g_checksum_update(key, (const guchar *)options->probes,
                      options->probe_count * sizeof *options->probes);
    return g_strconcat(folder, "/", g_checksum_get_string(key), SUFFIX, NULL);
}

GBytes *cache_read(const char *path)
{
    int file = open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
    if (file < 0)
        return NULL;
    struct stat status;
    g_autoptr(GMappedFile) mapping = NULL;
    if (fstat(file, &status) == 0 && is_private(&status)) {
        mapping = g_mapped_file_new_from_fd(file, FALSE, NULL);
        futimens(file, NULL); /* so that it is among the last to be evicted */
    }
    close(file);
    return mapping ? g_mapped_file_get_bytes(mapping) : NULL;
}

static int most_recent_first(const void *left, const void *right)
{
    const struct entry *first = left, *second = right;
    return (first->used < second->used) - (first->used > second->used);
}

static void evict_beyond(const char *folder, off_t limit)
{
    g_autoptr(GDir) listing = g_dir_open(folder, 0, NULL);
    g_autoptr(GArray) entries = g_array_new(FALSE, FALSE, sizeof(struct entry));
    for (const char *name; listing && (name = g_dir_read_name(listing));) {
        g_autofree char *path = g_build_filename(folder, name, NULL);
        struct stat status;
        /* The name of a file that was left half written goes on after the suffix. */
        if (g_strrstr(name, SUFFIX) && lstat(path, &status) == 0) {
            struct entry entry = {g_steal_pointer(&path), status.st_mtime, status.st_size};
            g_array_append_val(entries, entry);
        }
    }
    g_array_sort(entries, most_recent_first);
    for (size_t i = 0; i < entries->len; i++) {
        struct entry *entry = &g_array_index(entries, struct entry, i);
        limit -= entry->size;
        if (limit < 0)
            unlink(entry->path);
        g_free(entry->path);
    }
}

void cache_write(const char *path, GBytes *contents)
{
    size_t size;
    const char *bytes = g_bytes_get_data(contents, &size);
    if (size > CACHE_LIMIT)
        return;
    g_autofree char *folder = g_path_get_dirname(path);
    evict_beyond(folder, CACHE_LIMIT - size);
    g_file_set_contents_full(path, bytes, size,
                             G_FILE_SET_CONTENTS_CONSISTENT | G_FILE_SET_CONTENTS_ONLY_EXISTING,
                             S_IRUSR | S_IWUSR, NULL);
}
