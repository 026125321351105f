#include "record/state/modules.h"

#include <string.h>

#include "segment/filter.h"

/* A function that holds a system call and is no longer than this does little else. */
enum {
    MAX_WRAPPER_BYTES = 400
};

struct module_table {
    GPtrArray *modules; /* in the order of their function numbers */
    GHashTable *by_key;
    uint32_t next_function;
    uint64_t pattern_matches;
};

struct module_table *modules_new(void)
{
    struct module_table *table = g_new(struct module_table, 1);
    *table = (struct module_table){
        .modules = g_ptr_array_new_with_free_func((GDestroyNotify)module_free),
        .by_key = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
        .next_function = 1,
    };
    return table;
}

void modules_free(struct module_table *table)
{
    g_ptr_array_unref(table->modules);
    g_hash_table_unref(table->by_key);
    g_free(table);
}

struct module *modules_find(const struct module_table *table, const char *key)
{
    return g_hash_table_lookup(table->by_key, key);
}

void modules_add(struct module_table *table, const char *key, struct module *module)
{
    size_t count = plan_function_count(module->plan);
    module->first_function = table->next_function;
    module->catalog_indexes = g_new0(uint32_t, count + 1);
    table->next_function += (uint32_t)count;
    g_ptr_array_add(table->modules, module);
    g_hash_table_insert(table->by_key, g_strdup(key), module);
}

guint modules_count(const struct module_table *table)
{
    return table->modules->len;
}

struct module *modules_at(const struct module_table *table, guint index)
{
    return table->modules->pdata[index];
}

uint64_t modules_pattern_matches(const struct module_table *table)
{
    return table->pattern_matches;
}

void modules_add_pattern_matches(struct module_table *table, uint64_t matches)
{
    table->pattern_matches |= matches;
}

const uint8_t *modules_choose(struct module_table *table, struct module *module,
                              const struct settings *settings)
{
    if (module->chosen)
        return module->chosen;
    bool filtered = settings->only[0] || settings->skip[0];
    size_t count = plan_function_count(module->plan);
    uint8_t *uses = memset(g_malloc(count + 1), PLAN_MEASURED, count);
    for (size_t i = 0; filtered && i < count; i++) {
        g_autofree char *name = plan_function_name(module->plan, i);
        if (!filter_chooses(settings->only, settings->skip, name, binary_name(module->binary),
                            &table->pattern_matches))
            uses[i] = PLAN_UNUSED;
    }
    module->watched = settings->watch[0] ? g_new(bool, count + 1) : NULL;
    for (size_t i = 0; module->watched && i < count; i++) {
        g_autofree char *name = plan_function_name(module->plan, i);
        module->watched[i] = filter_matches(settings->watch, name, binary_name(module->binary));
    }
    return module->chosen = uses;
}

uint32_t modules_function_id(const struct module *module, size_t index)
{
    struct plan_function function = plan_function(module->plan, index);
    uint32_t id = module->first_function + (uint32_t)index;
    if (function.flags & PLAN_HAS_SYSCALL)
        id |=
            FUNCTION_MAY_BLOCK | (function.size <= MAX_WRAPPER_BYTES ? FUNCTION_WRAPS_SYSCALL : 0);
    return module->watched && module->watched[index] ? id | FUNCTION_WATCHED : id;
}

struct module *modules_find_function(const struct module_table *table, uint32_t function,
                                     size_t *index)
{
    uint32_t serial = function & FUNCTION_SERIAL_MASK;
    guint low = 0, high = table->modules->len;
    while (low < high) {
        guint middle = (low + high) / 2;
        struct module *module = table->modules->pdata[middle];
        *index = serial - module->first_function;
        if (serial < module->first_function)
            high = middle;
        else if (*index >= plan_function_count(module->plan))
            low = middle + 1;
        else
            return module;
    }
    return NULL;
}

void module_free(struct module *module)
{
    if (module->listing_plan && module->listing_plan != module->plan)
        plan_free(module->listing_plan);
    if (module->plan)
        plan_free(module->plan);
    binary_close(module->binary);
    g_array_unref(module->probes);
    g_free(module->chosen);
    g_free(module->watched);
    g_free(module->catalog_indexes);
    g_free(module->counters);
    g_free(module);
}
