/* The library brings curl and its TLS stack, which take longer to load than all the rest of
 * calltime takes to start. So it is loaded only when there is something to fetch. */
#include "symbols/debug_server.h"

#include <dlfcn.h>
#include <elfutils/debuginfod.h>
#include <glib.h>
#include <unistd.h>

#define FUNCTION(library, name) ((__typeof__(name) *)dlsym(library, #name))

static bool (*should_give_up)(void);

bool debug_server_is_configured(void)
{
    const char *urls = g_getenv(DEBUGINFOD_URLS_ENV_VAR);
    return urls && *urls;
}

static int on_progress(G_GNUC_UNUSED debuginfod_client *client, G_GNUC_UNUSED long done,
                       G_GNUC_UNUSED long total)
{
    return should_give_up();
}

char *debug_server_fetch(const char *build_id, bool (*give_up)(void))
{
    void *library = dlopen(DEBUGINFOD_SONAME, RTLD_LAZY);
    debuginfod_client *client = library ? FUNCTION(library, debuginfod_begin)() : NULL;
    char *path = NULL;
    if (!client)
        return NULL;
    should_give_up = give_up;
    FUNCTION(library, debuginfod_set_progressfn)(client, on_progress);
    int fd = FUNCTION(library, debuginfod_find_debuginfo)(client, (const unsigned char *)build_id,
                                                          0, &path);
    FUNCTION(library, debuginfod_end)(client);
    if (fd < 0)
        return NULL;
    close(fd);
    return path;
}
