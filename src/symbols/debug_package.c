#include "symbols/debug_package.h"

#include <glib.h>
#include <string.h>

/* The first word that a command prints, if it succeeds. */
static char *ask(const char *const *command)
{
    g_autofree char *output = NULL;
    int status;
    if (!g_spawn_sync(NULL, (char **)command, NULL,
                      G_SPAWN_SEARCH_PATH | G_SPAWN_STDERR_TO_DEV_NULL, NULL, NULL, &output, NULL,
                      &status, NULL) ||
        status || !*output)
        return NULL;
    return g_strndup(output, strcspn(output, ":, \n"));
}

static char *ask_package_managers(const char *path)
{
    /* Where /lib is a link to /usr/lib, dpkg may know a file by the other name. */
    const char *unmerged = g_str_has_prefix(path, "/usr/") ? path + strlen("/usr") : path;
    g_autofree char *deb = ask((const char *[]){"dpkg-query", "--search", path, NULL})
                               ?: ask((const char *[]){"dpkg-query", "--search", unmerged, NULL});
    if (!g_strcmp0(deb, "libc6"))
        return g_strdup("libc6-dbg");
    if (deb && (g_str_has_prefix(deb, "python3.") || g_str_has_prefix(deb, "libpython3.")))
        return g_strdup("python3-dbg");
    if (deb)
        return g_strconcat(deb, "-dbgsym", NULL);
    return ask((const char *[]){"rpm", "-qf", "--queryformat", "%{NAME}-debuginfo\n", path, NULL});
}

/* dpkg takes a tenth of a second to answer, which is too long to add to every recording. */
char *debug_package_of(const char *path, const char *build_id)
{
    g_autofree char *folder =
        g_build_filename(g_get_user_cache_dir(), "calltime", "packages", NULL);
    g_autofree char *cached = g_build_filename(folder, build_id, NULL);
    g_autofree char *name = NULL;
    if (!g_str_has_prefix(path, "/usr/") && !g_str_has_prefix(path, "/lib") &&
        !g_str_has_prefix(path, "/bin/") && !g_str_has_prefix(path, "/sbin/"))
        return NULL;
    if (!g_file_get_contents(cached, &name, NULL, NULL)) {
        name = ask_package_managers(path) ?: g_strdup("");
        if (g_mkdir_with_parents(folder, 0700) == 0)
            g_file_set_contents_full(cached, name, -1, G_FILE_SET_CONTENTS_CONSISTENT, 0600, NULL);
    }
    return *name ? g_steal_pointer(&name) : NULL;
}
