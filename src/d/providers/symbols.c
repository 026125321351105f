#include "d/providers/symbols.h"

static void clear_function(void *pointer)
{
    struct d_function *function = pointer;
    g_free(function->name);
    g_free(function->symbol);
}

GArray *d_functions_read(struct binary *binary)
{
    struct symbol_table *table = symbol_table_read(binary, 0, UINT64_MAX);
    GArray *functions = g_array_new(false, false, sizeof(struct d_function));
    const struct symbol *first = NULL;
    g_array_set_clear_func(functions, clear_function);
    for (guint i = 0; i < table->symbols->len; i++) {
        const struct symbol *symbol = &g_array_index(table->symbols, struct symbol, i);
        if (symbol->kind != SYMBOL_FUNCTION || symbol_cold_parent_length(symbol->name))
            continue;
        if (!first || first->address != symbol->address)
            first = symbol;
        struct d_function function = {first->address, first->size, symbol_demangle(first->name),
                                      g_strdup(symbol->name), first != symbol};
        g_array_append_val(functions, function);
    }
    symbol_table_free(table);
    return functions;
}

struct d_module *d_module_new(const struct binary *binary, uint64_t bias)
{
    uint64_t start, end;
    binary_extent(binary, &start, &end);
    struct d_module *module = g_new(struct d_module, 1);
    *module = (struct d_module){.path = g_strdup(binary_name(binary)),
                                .identity = g_strdup(binary_identity(binary)),
                                .bias = bias,
                                .start = bias + start,
                                .end = bias + end,
                                .probe_names = g_hash_table_new_full(NULL, NULL, NULL, g_free)};
    return module;
}

void d_module_free(struct d_module *module)
{
    g_free(module->path);
    g_free(module->identity);
    symbol_table_free(module->symbols);
    g_hash_table_unref(module->probe_names);
    g_free(module);
}

/* A file that has been replaced since it was loaded gives no symbols. */
static void read_symbols(struct d_module *module)
{
    g_autoptr(binary_t) binary = binary_open(module->path, module->path, NULL);
    if (binary && g_str_equal(binary_identity(binary), module->identity))
        module->symbols = symbol_table_read(binary, 0, UINT64_MAX);
    module->has_tried = true;
}

const struct symbol *d_module_symbol_at(struct d_module *module, uint64_t address)
{
    if (!module->has_tried)
        read_symbols(module);
    if (!module->symbols)
        return NULL;
    const struct symbol *symbols = (const struct symbol *)module->symbols->symbols->data,
                        *found = NULL;
    size_t low = 0, high = module->symbols->symbols->len;
    address -= module->bias;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (symbols[middle].address <= address)
            low = middle + 1;
        else
            high = middle;
    }
    /* Labels have no size, and of the symbols at one address the most public comes first. */
    for (size_t i = low; i-- > 0 && (!found || symbols[i].address == found->address);) {
        if (address - symbols[i].address < symbols[i].size)
            found = &symbols[i];
        else if (symbols[i].size && !found)
            break;
    }
    return found;
}
