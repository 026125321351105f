#include "record/waits/variables.h"

#include <inttypes.h>

#include "symbols/symbol_table.h"

/* No lock is larger. Its futex may be anywhere in it, and the offset would tell nothing. */
enum {
    MAX_LOCK_BYTES = 64
};

struct variables {
    GHashTable *tables; /* struct module -> struct symbol_table, or NULL */
};

static void free_table(void *table)
{
    if (table)
        symbol_table_free(table);
}

struct variables *variables_new(void)
{
    struct variables *variables = g_new(struct variables, 1);
    variables->tables = g_hash_table_new_full(NULL, NULL, NULL, free_table);
    return variables;
}

void variables_free(struct variables *variables)
{
    g_hash_table_unref(variables->tables);
    g_free(variables);
}

/* The file is opened afresh, since another thread may be using the module's own handle. */
static struct symbol_table *read_table(const struct module *module)
{
    const char *path = binary_name(module->binary);
    g_autoptr(binary_t) binary = binary_open(path, path, NULL);
    if (!binary || !g_str_equal(binary_identity(binary), binary_identity(module->binary)))
        return NULL;
    size_t count;
    uint64_t start, end;
    binary_extent(binary, &start, &end);
    start = end;
    for (const Elf64_Phdr *segment = binary_segments(binary, &count); count--; segment++)
        if (segment->p_type == PT_LOAD && segment->p_flags & PF_W)
            start = MIN(start, segment->p_vaddr);
    return symbol_table_read(binary, start, end);
}

static const struct symbol *find(struct variables *variables, const struct module *module,
                                 uint64_t address)
{
    struct symbol_table *table;
    if (!g_hash_table_lookup_extended(variables->tables, module, NULL, (void **)&table))
        g_hash_table_insert(variables->tables, (void *)module, table = read_table(module));
    for (guint i = 0; table && i < table->symbols->len; i++) {
        const struct symbol *symbol = &g_array_index(table->symbols, struct symbol, i);
        if (symbol->kind == SYMBOL_DATA && address - symbol->address < symbol->size)
            return symbol;
    }
    return NULL;
}

const char *variables_symbol(struct variables *variables, const struct module *module,
                             uint64_t address)
{
    const struct symbol *symbol = find(variables, module, address);
    return symbol ? symbol->name : NULL;
}

char *variables_describe(struct variables *variables, const struct module *module, uint64_t address)
{
    const struct symbol *symbol = find(variables, module, address);
    g_autofree char *name =
        symbol ? symbol_demangle(symbol->name) : g_path_get_basename(binary_name(module->binary));
    uint64_t offset = address - (symbol ? symbol->address : 0);
    return symbol && (!offset || symbol->size <= MAX_LOCK_BYTES)
               ? g_steal_pointer(&name)
               : g_strdup_printf("%s+0x%" PRIx64, name, offset);
}
