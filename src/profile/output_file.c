#include "profile/output_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static bool fail(const struct output_file *file, GError **error)
{
    int cause = errno;
    g_set_error(error, G_FILE_ERROR, g_file_error_from_errno(cause), "cannot write %s: %s",
                file->name, g_strerror(cause));
    return false;
}

/* `old` is the file to be replaced, whose permissions are kept, or NULL. */
static FILE *open_draft(struct output_file *file, const struct stat *old)
{
    if (old && access(file->name, W_OK) != 0)
        return NULL;
    file->target = old ? realpath(file->name, NULL) : g_strdup(file->name);
    if (!file->target)
        return NULL;
    g_autofree char *folder = g_path_get_dirname(file->target);
    g_autofree char *draft = g_build_filename(folder, ".calltime-XXXXXX", NULL);
    int fd = g_mkstemp_full(draft, O_WRONLY | O_CLOEXEC, old ? old->st_mode & ACCESSPERMS : 0666);
    if (fd < 0)
        return NULL;
    file->draft = g_steal_pointer(&draft);
    return fdopen(fd, "w");
}

struct output_file *output_file_open(const char *path, GError **error)
{
    g_autoptr(output_file_t) file = g_new0(struct output_file, 1);
    struct stat old;
    file->name = g_strdup(!path ? "the output" : *path ? path : "''");
    if (!path)
        file->stream = stdout;
    else if (stat(path, &old) == 0)
        file->stream = S_ISREG(old.st_mode) ? open_draft(file, &old) : fopen(path, "we");
    else if (errno == ENOENT && *path)
        file->stream = open_draft(file, NULL);
    return file->stream || fail(file, error) ? g_steal_pointer(&file) : NULL;
}

bool output_file_commit(struct output_file *file, GError **error)
{
    if (fflush(file->stream) != 0 || ferror(file->stream))
        return fail(file, error);
    if (!file->draft)
        return true;
    if (fclose(g_steal_pointer(&file->stream)) != 0 || rename(file->draft, file->target) != 0)
        return fail(file, error);
    g_clear_pointer(&file->draft, g_free);
    return true;
}

void output_file_free(struct output_file *file)
{
    if (file->stream && file->stream != stdout)
        fclose(file->stream);
    if (file->draft)
        unlink(file->draft);
    g_free(file->name);
    g_free(file->target);
    g_free(file->draft);
    g_free(file);
}
