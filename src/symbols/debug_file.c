#include "symbols/debug_file.h"

#include <elfutils/libdwelf.h>
#include <glib.h>
#include <stdbool.h>
#include <stdlib.h>
#include <zlib.h>

#include "symbols/binary.h"

struct search {
    const char *module_path;
    const char *build_id;
    GElf_Word checksum; /* the debuglink's, which identifies a file that has no build id */
    char *found;
};

static bool belongs(const struct search *search, const char *path)
{
    g_autoptr(binary_t) candidate = binary_open(path, path, NULL);
    if (!candidate || g_str_equal(path, search->module_path))
        return false;
    if (search->build_id)
        return g_strcmp0(search->build_id, binary_build_id(candidate)) == 0;
    size_t size;
    const char *bytes = elf_rawfile(binary_elf(candidate), &size);
    return crc32_z(0, (const Bytef *)bytes, size) == search->checksum;
}

/* Takes ownership of the path. */
static void consider(struct search *search, char *path)
{
    if (!search->found && belongs(search, path))
        search->found = path;
    else
        g_free(path);
}

static void search_by_build_id(struct search *search, char **roots)
{
    const char *id = search->build_id;
    for (char **root = roots; *root; root++)
        consider(search, g_strdup_printf("%s/.build-id/%.2s/%s.debug", *root, id, id + 2));
    consider(search,
             g_build_filename(g_get_user_cache_dir(), "debuginfod_client", id, "debuginfo", NULL));
}

static void search_by_link(struct search *search, char **roots, const char *link)
{
    g_autofree char *resolved = realpath(search->module_path, NULL);
    search->module_path = resolved ? resolved : search->module_path;
    g_autofree char *folder = g_path_get_dirname(search->module_path);
    consider(search, g_build_filename(folder, link, NULL));
    consider(search, g_build_filename(folder, ".debug", link, NULL));
    for (char **root = roots; *root; root++) {
        consider(search, g_build_filename(*root, folder, link, NULL));
        consider(search, g_build_filename(*root, link, NULL));
    }
}

char *debug_file_find(Elf *module, const char *module_path, const char *build_id)
{
    g_autofree char *list = g_strjoin(":", "/usr/lib/debug", g_getenv("CALLTIME_DEBUG_PATH"), NULL);
    g_auto(GStrv) roots = g_strsplit(list, ":", 0);
    struct search search = {.module_path = module_path, .build_id = build_id};
    if (build_id)
        search_by_build_id(&search, roots);
    const char *link = search.found ? NULL : dwelf_elf_gnu_debuglink(module, &search.checksum);
    if (link)
        search_by_link(&search, roots, link);
    return search.found;
}
