#include "process/mapped_file.h"

#include <sys/stat.h>

struct binary *mapped_file_open(pid_t pid, const struct vma *vma, GError **error)
{
    g_autofree char *in_root = g_strdup_printf("/proc/%d/root%s", pid, vma->path);
    g_autofree char *executable = g_strdup_printf("/proc/%d/exe", pid);
    g_autofree char *mapped =
        g_strdup_printf("/proc/%d/map_files/%" G_GINT64_MODIFIER "x-%" G_GINT64_MODIFIER "x", pid,
                        vma->start, vma->end);
    const char *paths[] = {vma->path, in_root, executable, mapped};
    for (size_t i = 0; i < G_N_ELEMENTS(paths); i++) {
        struct stat status;
        if (stat(paths[i], &status) == 0 && status.st_ino == vma->inode)
            return binary_open(paths[i], vma->path, error);
    }
    /* On an overlay file system the inode numbers can differ. */
    return binary_open(in_root, vma->path, error);
}
