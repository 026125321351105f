#include "listings/source_files.h"

#include <fcntl.h>
#include <unistd.h>

#include "symbols/binary.h"

enum {
    MAX_KEPT_BYTES = 64 << 20,
    MAX_KEPT_FILE_BYTES = 4 << 20
};

struct source_files {
    GHashTable *texts; /* binary_identity_of a file -> struct source_text */
    int64_t bytes;
};

static void free_text(void *text)
{
    g_bytes_unref(((struct source_text *)text)->bytes);
    g_free(text);
}

struct source_files *source_files_new(void)
{
    struct source_files files = {g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_text),
                                 0};
    return g_memdup2(&files, sizeof files);
}

void source_files_free(struct source_files *files)
{
    g_hash_table_unref(files->texts);
    g_free(files);
}

/* Reads no more than the size that stat gave: some files in /proc have none, and never end. */
static GBytes *read_bytes(const char *path, size_t size)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (fd < 0)
        return NULL;
    g_autofree char *text = g_malloc(size);
    size_t done = 0;
    ssize_t count = 0;
    while (done < size && (count = read(fd, text + done, size - done)) > 0)
        done += count;
    close(fd);
    return count < 0 ? NULL : g_bytes_new_take(g_steal_pointer(&text), done);
}

struct source_text source_files_read(const struct source_files *files, const char *path,
                                     const struct stat *status)
{
    g_autofree char *identity = binary_identity_of(status);
    const struct source_text *kept = files ? g_hash_table_lookup(files->texts, identity) : NULL;
    if (kept) {
        g_bytes_ref(kept->bytes);
        return *kept;
    }
    struct source_text text = {.bytes = read_bytes(path, (size_t)status->st_size)};
    g_autofree char *sha256 =
        text.bytes ? g_compute_checksum_for_bytes(G_CHECKSUM_SHA256, text.bytes) : NULL;
    g_strlcpy(text.sha256, sha256 ?: "", sizeof text.sha256);
    return text;
}

void source_files_keep(struct source_files *files, const char *path)
{
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode) ||
        status.st_size > MIN(MAX_KEPT_FILE_BYTES, MAX_KEPT_BYTES - files->bytes))
        return;
    struct source_text text = source_files_read(files, path, &status);
    if (text.bytes && g_hash_table_insert(files->texts, binary_identity_of(&status),
                                          g_memdup2(&text, sizeof text)))
        files->bytes += status.st_size;
}
