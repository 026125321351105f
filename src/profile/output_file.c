#include "profile/output_file.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#define MAX_LINKS 40 /* as many as the kernel follows */

/* No command writes two files at once. */
static const char *volatile current_draft;

static bool fail(const struct output_file *file, GError **error)
{
    int cause = errno;
    g_set_error(error, G_FILE_ERROR, g_file_error_from_errno(cause), "cannot write %s: %s",
                file->name, g_strerror(cause));
    return false;
}

static bool is_in_proc(const char *path)
{
    g_autofree char *folder = g_path_get_dirname(path);
    struct statfs system;
    return statfs(folder, &system) == 0 && system.f_type == PROC_SUPER_MAGIC;
}

/*
 * Follows a chain of links to its end, which need not exist yet. It stops at a link in /proc, such
 * as the /proc/self/fd/1 that /dev/stdout leads to, since that stands for a descriptor.
 */
static char *follow_links(const char *path)
{
    char *target = g_strdup(path);
    for (int i = 0; i < MAX_LINKS && !is_in_proc(target); i++) {
        g_autofree char *next = g_file_read_link(target, NULL);
        if (!next)
            break;
        g_autofree char *folder = g_path_get_dirname(target);
        g_free(target);
        target = g_path_is_absolute(next) ? g_strdup(next) : g_build_filename(folder, next, NULL);
    }
    return target;
}

bool output_file_is_descriptor(const char *path)
{
    g_autofree char *target = follow_links(path);
    return is_in_proc(target) && g_file_test(target, G_FILE_TEST_IS_SYMLINK);
}

/* The number of the descriptor of this process that a path leads to, or -1. */
static int own_descriptor(const char *path)
{
    g_autofree char *target = follow_links(path);
    g_autofree char *folder = g_path_get_dirname(target);
    g_autofree char *name = g_path_get_basename(target);
    g_autofree char *real = realpath(folder, NULL);
    g_autofree char *own = realpath("/proc/self/fd", NULL);
    guint64 number;
    if (!real || g_strcmp0(real, own) != 0 ||
        !g_ascii_string_to_unsigned(name, 10, 0, G_MAXINT, &number, NULL))
        return -1;
    return (int)number;
}

FILE *output_file_append(const char *path)
{
    /* A copy shares the offset, so what the program writes to it is not overwritten. */
    int own = own_descriptor(path);
    if (own < 0)
        return fopen(path, "ae");
    int copy = fcntl(own, F_DUPFD_CLOEXEC, 0);
    return copy < 0 ? NULL : fdopen(copy, "w");
}

static FILE *open_draft(struct output_file *file, mode_t mode)
{
    file->target = follow_links(file->name);
    g_autofree char *folder = g_path_get_dirname(file->target);
    g_autofree char *draft = g_build_filename(folder, ".calltime-XXXXXX", NULL);
    int fd = g_mkstemp_full(draft, O_WRONLY | O_CLOEXEC, (int)mode);
    if (fd < 0)
        return NULL;
    current_draft = file->draft = g_steal_pointer(&draft);
    return fdopen(fd, "w");
}

static FILE *open_stream(struct output_file *file, const char *path, mode_t mode)
{
    struct stat old;
    if (stat(path, &old) != 0)
        return errno == ENOENT && *path ? open_draft(file, mode) : NULL;
    if (!S_ISREG(old.st_mode) || output_file_is_descriptor(path))
        return output_file_append(path);
    if (access(path, W_OK) != 0)
        return NULL;
    return open_draft(file, mode & (old.st_mode | OUTPUT_FILE_PRIVATE));
}

struct output_file *output_file_open(const char *path, mode_t mode, GError **error)
{
    g_autoptr(output_file_t) file = g_new0(struct output_file, 1);
    file->name = g_strdup(!path ? "the output" : *path ? path : "''");
    file->stream = path ? open_stream(file, path, mode) : stdout;
    return file->stream || fail(file, error) ? g_steal_pointer(&file) : NULL;
}

bool output_file_commit(struct output_file *file, GError **error)
{
    if (fflush(file->stream) != 0 || ferror(file->stream))
        return fail(file, error);
    if (!file->draft)
        return true;
    /* Without the sync, a power cut could leave the new name on a file that has no data yet. */
    if (fsync(fileno(file->stream)) != 0 && errno != EINVAL)
        return fail(file, error);
    if (fclose(g_steal_pointer(&file->stream)) != 0 || rename(file->draft, file->target) != 0)
        return fail(file, error);
    current_draft = NULL;
    g_clear_pointer(&file->draft, g_free);
    return true;
}

void output_file_remove_draft(void)
{
    if (current_draft)
        unlink(current_draft);
    current_draft = NULL;
}

void output_file_free(struct output_file *file)
{
    if (file->stream && file->stream != stdout)
        fclose(file->stream);
    if (file->draft)
        output_file_remove_draft();
    g_free(file->name);
    g_free(file->target);
    g_free(file->draft);
    g_free(file);
}
