/* Takes a plan from the cache, or makes it. */
#include "patch/cache.h"
#include "patch/machine.h"

struct plan *plan_get(struct binary *binary, const struct plan_options *options, GError **error)
{
    g_autoptr(plan_t) plan = g_new0(struct plan, 1);
    plan->module = g_filename_display_basename(binary_name(binary));
    g_autofree char *path = cache_path(binary, options);
    GBytes *contents = path ? cache_read(path) : NULL;
    if (contents && tables_load(plan, contents))
        return g_steal_pointer(&plan);

    struct draft draft;
    draft_init(&draft);
    machine_plan(binary, options, &draft);
    if (!tables_load(plan, draft_finish(&draft))) {
        g_set_error(error, G_FILE_ERROR, G_FILE_ERROR_FAILED, "cannot plan patches for %s",
                    binary_name(binary));
        return NULL;
    }
    if (path)
        cache_write(path, plan->contents);
    return g_steal_pointer(&plan);
}
