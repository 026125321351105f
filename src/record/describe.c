/* Names for what a client's observer reports. */
#include "record/collect/catalog.h"
#include "record/inject/exec_state.h"
#include "record/inject/modules.h"

bool recording_describe_function(struct recording *recording, const void *region, uint32_t function,
                                 char **module, char **name)
{
    const struct catalog *catalog = recording->catalog;
    for (guint i = 0; i < recording->images->len; i++) {
        struct image *image = recording->images->pdata[i];
        uint32_t index =
            image_region(image) == region ? catalog_function(image, function) : PROFILE_NONE;
        if (index == PROFILE_NONE)
            continue;
        const struct profile_function *found = &catalog_entry_at(catalog, index)->function;
        *module =
            g_strdup(g_array_index(catalog->modules, struct profile_module, found->module).path);
        *name = g_strdup(found->name);
        return true;
    }
    return false;
}

static const GArray *mappings_of(const struct recording *recording, pid_t pid)
{
    for (guint i = recording->images->len; i--;) {
        const struct image *image = recording->images->pdata[i];
        for (guint j = 0; j < image->processes->len; j++) {
            const struct process_record *process = image->processes->pdata[j];
            if (process->pid == pid)
                return process->mappings;
        }
    }
    return g_hash_table_lookup(recording->ended_mappings, GINT_TO_POINTER(pid));
}

bool recording_describe_address(struct recording *recording, pid_t pid, uint64_t address,
                                char **module, char **name, uint64_t *offset)
{
    const GArray *mappings = mappings_of(recording, pid);
    struct location location =
        mappings ? modules_locate(mappings, address) : (struct location){.function = -1};
    if (location.function < 0)
        return false;
    const struct plan *plan = location.mapping->plan;
    *module = g_strdup(binary_name(location.mapping->module->binary));
    *name = plan_function_name(plan, (size_t)location.function);
    *offset = location.address - plan_function(plan, (size_t)location.function).address;
    return true;
}
