#include "symbols/debug_file.h"

#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <glib.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <zlib.h>

struct search {
    Elf *module;
    const char *module_path;
    const char *build_id;
    GElf_Word checksum; /* the debuglink's, which identifies a file that has no build id */
    char *found;
};

static bool is_same_build(const struct search *search, Elf *candidate)
{
    const void *wanted, *found;
    ssize_t id_size = dwelf_elf_gnu_build_id(search->module, &wanted);
    if (id_size > 0)
        return dwelf_elf_gnu_build_id(candidate, &found) == id_size &&
               memcmp(wanted, found, id_size) == 0;
    size_t size;
    const char *bytes = elf_rawfile(candidate, &size);
    return bytes && crc32_z(0, (const Bytef *)bytes, size) == search->checksum;
}

static bool belongs(const struct search *search, const char *path)
{
    if (g_str_equal(path, search->module_path))
        return false;
    int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (file < 0)
        return false;
    Elf *candidate = elf_begin(file, ELF_C_READ_MMAP, NULL);
    bool is_same = elf_kind(candidate) == ELF_K_ELF && is_same_build(search, candidate);
    elf_end(candidate);
    close(file);
    return is_same;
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
    g_autofree char *usual = g_build_filename(g_get_user_cache_dir(), "debuginfod_client", NULL);
    consider(search,
             g_build_filename(g_getenv("DEBUGINFOD_CACHE_PATH") ?: usual, id, "debuginfo", NULL));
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
    struct search search = {.module = module, .module_path = module_path, .build_id = build_id};
    if (build_id)
        search_by_build_id(&search, roots);
    const char *link = search.found ? NULL : dwelf_elf_gnu_debuglink(module, &search.checksum);
    if (link)
        search_by_link(&search, roots, link);
    return search.found;
}
