#include "record/collect/catalog.h"

#include <string.h>

#include "segment/adapter.h"

enum {
    MAX_TEXT_BYTES = 1 << 16,
    MAX_RUNTIME_COST = 100000 << COST_SHIFT
};

struct catalog *catalog_new(struct module_table *module_table, struct notes *notes)
{
    struct catalog *catalog = g_new(struct catalog, 1);
    *catalog = (struct catalog){
        g_array_new(FALSE, FALSE, sizeof(struct catalog_entry)),
        g_array_new(FALSE, FALSE, sizeof(struct profile_module)),
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
        g_string_chunk_new(1 << 16),
        module_table,
        notes,
    };
    return catalog;
}

void catalog_free(struct catalog *catalog)
{
    g_array_unref(catalog->entries);
    g_array_unref(catalog->modules);
    g_hash_table_unref(catalog->entries_by_key);
    g_hash_table_unref(catalog->modules_by_key);
    g_string_chunk_free(catalog->strings);
    g_free(catalog);
}

static const char *keep(struct catalog *catalog, const char *text)
{
    return text && *text ? g_string_chunk_insert_const(catalog->strings, text) : NULL;
}

/* Takes over `key`. Returns whether it is new, in which case `index` is the one that it was given.
 */
static bool claim(GHashTable *table, char *key, uint32_t *index)
{
    void *known;
    if (g_hash_table_lookup_extended(table, key, NULL, &known)) {
        g_free(key);
        *index = GPOINTER_TO_UINT(known);
        return false;
    }
    *index = g_hash_table_size(table);
    return g_hash_table_insert(table, key, GUINT_TO_POINTER(*index));
}

static uint32_t add_module(struct catalog *catalog, const char *path, const char *build_id,
                           bool native)
{
    uint32_t index;
    if (claim(catalog->modules_by_key,
              g_strdup_printf("%d %s %s", native, build_id ? build_id : "", path), &index)) {
        struct profile_module module = {g_string_chunk_insert_const(catalog->strings, path),
                                        keep(catalog, build_id), native};
        g_array_append_val(catalog->modules, module);
    }
    return index;
}

static uint32_t add_entry(struct catalog *catalog, struct profile_function function,
                          unsigned plan_flags)
{
    uint32_t index;
    char *key =
        g_strdup_printf("%u %d %" G_GUINT64_FORMAT " %" G_GINT64_FORMAT " %s", function.module,
                        function.type, function.address, function.line, function.name);
    if (claim(catalog->entries_by_key, key, &index)) {
        function.name = g_string_chunk_insert(catalog->strings, function.name);
        function.source = keep(catalog, function.source);
        function.refusal = keep(catalog, function.refusal);
        function.instructions = PROFILE_UNKNOWN;
        struct catalog_entry entry = {function, plan_flags};
        g_array_append_val(catalog->entries, entry);
    }
    return index;
}

uint32_t catalog_native(struct catalog *catalog, struct module *module, size_t index)
{
    if (!module->catalog_indexes[index]) {
        struct plan_function planned = plan_function(module->plan, index);
        g_autofree char *name = plan_function_name(module->plan, index);
        struct profile_function function = {
            .module = add_module(catalog, binary_name(module->binary),
                                 binary_build_id(module->binary), true),
            .name = name,
            .address = planned.address,
            .size = planned.size,
        };
        module->catalog_indexes[index] = add_entry(catalog, function, planned.flags) + 1;
    }
    return module->catalog_indexes[index] - 1;
}

void catalog_add_refusals(struct catalog *catalog, struct module *module)
{
    if (module->described || plan_refusal(module->plan))
        return;
    module->described = true;
    size_t uncounted = 0;
    for (size_t i = 0; i < plan_function_count(module->plan); i++) {
        const char *refusal = plan_function(module->plan, i).refusal;
        uncounted += !refusal && module->chosen[i] == PLAN_MEASURED &&
                     plan_function(module->plan, i).flags & PLAN_NOT_COUNTED;
        if (refusal && module->chosen[i] == PLAN_MEASURED &&
            !(plan_function(module->plan, i).flags & PLAN_NOT_CALLED)) {
            uint32_t index = catalog_native(catalog, module, i);
            catalog_entry_at(catalog, index)->function.refusal = keep(catalog, refusal);
        }
    }
    if (uncounted)
        notes_add(catalog->notes,
                  "In %s, %zu of the functions could not be moved, so their calls are counted "
                  "but not their instructions.",
                  binary_name(module->binary), uncounted);
}

void catalog_forget_refusals(struct catalog *catalog)
{
    for (guint i = 0; i < catalog->entries->len; i++)
        catalog_entry_at(catalog, i)->function.refusal = NULL;
    for (guint i = 0; i < modules_count(catalog->module_table); i++)
        modules_at(catalog->module_table, i)->described = false;
}

enum {
    NAME,
    MODULE,
    SOURCE,
    REFUSAL,
    TEXTS
};

/* Copies of a definition's texts, or NULL. */
static char **read_texts(struct exec_state *exec, const struct definition *definition)
{
    const char *text = definition->text,
               *end = (const char *)exec->reader.segment + exec->settings.size;
    char **texts = g_new0(char *, TEXTS + 1);
    for (int i = 0; i < TEXTS; i++) {
        size_t room = MIN((size_t)(end - text), MAX_TEXT_BYTES), length = strnlen(text, room);
        texts[i] = g_strndup(text, length);
        text += length + (length < room);
    }
    return texts;
}

static uint32_t add_definition(struct catalog *catalog, struct exec_state *exec,
                               const struct definition *definition)
{
    static const enum profile_type types[] = {[DEFINITION_FUNC] = PROFILE_FUNC,
                                              [DEFINITION_GC] = PROFILE_GC,
                                              [DEFINITION_OBJ_NEW] = PROFILE_OBJ_NEW};

    uint32_t type = definition->type;
    if (type >= G_N_ELEMENTS(types)) {
        exec->reader.damaged = true;
        return PROFILE_NONE;
    }
    g_auto(GStrv) texts = read_texts(exec, definition);
    return add_entry(
        catalog,
        (struct profile_function){.module = add_module(catalog, texts[MODULE], NULL, false),
                                  .type = types[type],
                                  .name = texts[NAME],
                                  .source = texts[SOURCE],
                                  .line = definition->line,
                                  .refusal = texts[REFUSAL]},
        0);
}

static const struct definition *definition_of(struct exec_state *exec, uint32_t function)
{
    return segment_at_offset(&exec->reader,
                             (uint64_t)(function & FUNCTION_SERIAL_MASK) * DEFINITION_ALIGNMENT,
                             sizeof(struct definition));
}

uint32_t catalog_function(struct catalog *catalog, struct exec_state *exec, uint32_t function)
{
    if (!(function & FUNCTION_DEFINED)) {
        size_t index;
        struct module *module = modules_find_function(catalog->module_table, function, &index);
        exec->reader.damaged |= !module;
        return module ? catalog_native(catalog, module, index) : PROFILE_NONE;
    }
    uint32_t index =
        GPOINTER_TO_UINT(g_hash_table_lookup(exec->definitions, GUINT_TO_POINTER(function))) - 1;
    const struct definition *definition =
        index == PROFILE_NONE ? definition_of(exec, function) : NULL;
    if (definition) {
        index = add_definition(catalog, exec, definition);
        g_hash_table_insert(exec->definitions, GUINT_TO_POINTER(function),
                            GUINT_TO_POINTER(index + 1));
    }
    return index;
}

uint32_t catalog_code_of(struct catalog *catalog, uint32_t id, uint32_t function)
{
    const struct catalog_entry *entry = catalog_entry_at(catalog, function);
    size_t index;
    if (!(entry->plan_flags & PLAN_ALIAS))
        return function;
    struct module *module = modules_find_function(catalog->module_table, id, &index);
    return catalog_native(catalog, module,
                          (size_t)plan_function_at(module->plan, entry->function.address));
}

struct runtime_costs catalog_runtime_costs(struct exec_state *exec, uint32_t function)
{
    const struct definition *definition =
        function & FUNCTION_DEFINED ? definition_of(exec, function) : NULL;
    if (!definition)
        return (struct runtime_costs){0};
    return (struct runtime_costs){MIN(definition->callee_cost, MAX_RUNTIME_COST),
                                  MIN(definition->caller_cost, MAX_RUNTIME_COST),
                                  MIN(definition->unseen_cost, MAX_RUNTIME_COST)};
}

uint32_t catalog_initialization(struct catalog *catalog, uint32_t function)
{
    uint32_t module = catalog_entry_at(catalog, function)->function.module;
    const char *name =
        profile_module_name(&g_array_index(catalog->modules, struct profile_module, module));
    return add_entry(
        catalog, (struct profile_function){.module = module, .type = PROFILE_INIT, .name = name},
        0);
}

static uint32_t add_placeholder(struct catalog *catalog, const char *module, const char *name)
{
    return add_entry(
        catalog,
        (struct profile_function){.module = add_module(catalog, module, NULL, false), .name = name},
        0);
}

uint32_t catalog_outside(struct catalog *catalog, const struct exec_state *exec)
{
    return add_placeholder(catalog,
                           exec->runtime && exec->executable ? exec->executable : "[unknown]",
                           exec->runtime ? "<runtime>" : "<other code>");
}

uint32_t catalog_sampled(struct catalog *catalog, struct profile_module module,
                         struct profile_function function)
{
    function.module = add_module(catalog, module.path, module.build_id, module.native);
    return add_entry(catalog, function, 0);
}

uint32_t catalog_generated_code(struct catalog *catalog)
{
    return add_placeholder(catalog, "[anonymous]", "<generated code>");
}

static void add_losses(struct catalog *catalog, struct exec_state *exec)
{
    static const struct {
        enum loss loss;
        const char *text;
    } losses[] = {
        {LOSS_MEMORY, "ran out of shared memory, so calls in new contexts were NOT COUNTED from "
                      "then on. Raise --memory-limit"},
        {LOSS_NESTED_SIGNALS,
         "took a signal inside calltime's hooks that could not be put off; some calls of its "
         "handler may have been NOT COUNTED"},
        {LOSS_CPU_CLOCK, "confined itself with seccomp, so that its CPU clock cannot be read. From "
                         "then on its CPU time is inferred"},
        {LOSS_SHADOW_STACK, "asked for a shadow stack, and ran without one, as on a processor that "
                            "has none. Patched code cannot run with one"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(losses); i++)
        if (exec->reader.segment->losses & losses[i].loss)
            notes_add(catalog->notes, "%s %s.", exec->executable, losses[i].text);
}

/* The agent changes nothing in the settings but its costs, so any other change shows a stray write.
 */
static bool settings_were_changed(const struct exec_state *exec)
{
    const char *given = (const char *)&exec->settings,
               *found = (const char *)&exec->reader.segment->settings;
    size_t costs = offsetof(struct settings, native_costs),
           after = offsetof(struct settings, recorder_pid);
    return memcmp(given, found, costs) != 0 ||
           memcmp(given + after, found + after, sizeof exec->settings - after) != 0;
}

void catalog_add_notes(struct catalog *catalog, struct exec_state *exec)
{
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    const struct definition *definition;

    for (uint32_t offset = exec->reader.segment->newest_note;
         offset && g_hash_table_add(seen, GUINT_TO_POINTER(offset)) &&
         (definition = segment_at_offset(&exec->reader, offset, sizeof *definition));
         offset = definition->older) {
        if (definition->type == DEFINITION_NOTE) {
            g_auto(GStrv) texts = read_texts(exec, definition);
            notes_add(catalog->notes, "%s%s", texts[NAME], texts[MODULE]);
        } else {
            add_definition(catalog, exec, definition);
        }
    }
    exec->reader.damaged |= settings_were_changed(exec);
    if (exec->reader.damaged) {
        notes_add(catalog->notes,
                  "%s wrote over calltime's shared memory. The profile is DAMAGED: what could "
                  "not be read is left out.",
                  exec->executable);
        return;
    }
    add_losses(catalog, exec);
    modules_add_pattern_matches(catalog->module_table, exec->reader.segment->pattern_matches);
    if (exec->run->closed && exec->runtime && exec->settings.adapter_options & ADAPTER_ATTACHED &&
        !exec->reader.segment->adapter_started)
        notes_add(catalog->notes,
                  "No %s method was measured: the program was idle, or in a loop that calls "
                  "nothing, all the while.",
                  exec->runtime->name);
}
