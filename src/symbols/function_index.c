#include "symbols/function_index.h"

#include <inttypes.h>
#include <string.h>

#include "symbols/unwind.h"

enum {
    /* Labels and aliases may lie inside a function, between its symbol and an address. */
    MAX_INNER_SYMBOLS = 16
};

struct function_index {
    struct binary *binary;
    struct symbol_table *symbols;
    GArray *ranges; /* struct unwind_range by address, if the file has no sorted table of them */
};

struct function_index *function_index_new(struct binary *binary)
{
    uint64_t start = UINT64_MAX, end = 0;
    size_t count;
    for (const Elf64_Phdr *segment = binary_segments(binary, &count); count--; segment++) {
        if (segment->p_type == PT_LOAD && segment->p_flags & PF_X) {
            start = MIN(start, segment->p_vaddr);
            end = MAX(end, segment->p_vaddr + segment->p_memsz);
        }
    }
    struct function_index *index = g_new(struct function_index, 1);
    *index = (struct function_index){binary, symbol_table_read(binary, start, end), NULL};
    return index;
}

void function_index_free(struct function_index *index)
{
    symbol_table_free(index->symbols);
    g_clear_pointer(&index->ranges, g_array_unref);
    g_free(index);
}

/* How many items start at or before an address. Both kinds of item begin with their address. */
static size_t rank(GArray *items, uint64_t address)
{
    size_t low = 0, high = items->len, size = g_array_get_element_size(items);
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (*(const uint64_t *)(items->data + middle * size) <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static int compare_ranges(const void *left, const void *right)
{
    const struct unwind_range *a = left, *b = right;
    return (a->address > b->address) - (a->address < b->address);
}

static const struct symbol *parent_of(const struct function_index *index, const struct symbol *part)
{
    size_t length = symbol_cold_parent_length(part->name);
    const GArray *symbols = index->symbols->symbols;
    for (guint i = 0; length && i < symbols->len; i++) {
        const struct symbol *symbol = &g_array_index(symbols, struct symbol, i);
        if (!strncmp(symbol->name, part->name, length) && !symbol->name[length] && symbol->size)
            return symbol;
    }
    return part;
}

static struct unwind_range range_before(struct function_index *index, uint64_t address)
{
    struct unwind_range range = {0};
    if (unwind_range_before(index->binary, address, &range))
        return range;
    if (!index->ranges) {
        index->ranges = unwind_ranges(index->binary, NULL);
        g_array_sort(index->ranges, compare_ranges);
    }
    size_t count = rank(index->ranges, address);
    return count ? g_array_index(index->ranges, struct unwind_range, count - 1) : range;
}

struct indexed_function function_index_find(struct function_index *index, uint64_t address)
{
    GArray *symbols = index->symbols->symbols;
    size_t after = rank(symbols, address);
    for (size_t i = after; i-- > 0 && after - i <= MAX_INNER_SYMBOLS;) {
        const struct symbol *symbol = &g_array_index(symbols, struct symbol, i);
        if (symbol->kind != SYMBOL_DATA && address - symbol->address < symbol->size) {
            symbol = parent_of(index, symbol);
            return (struct indexed_function){symbol->address, symbol->size,
                                             symbol_table_at(index->symbols, symbol->address)};
        }
    }

    struct unwind_range range = range_before(index, address);
    if (address - range.address < range.size)
        return (struct indexed_function){range.address, range.size,
                                         symbol_table_at(index->symbols, range.address)};

    /* Code from an assembler may have a symbol with no size, which holds up to the next one. */
    const struct symbol *last = after ? &g_array_index(symbols, struct symbol, after - 1) : NULL;
    if (last && !last->size && after < symbols->len && range.address < last->address)
        return (struct indexed_function){last->address, last[1].address - last->address,
                                         symbol_table_at(index->symbols, last->address)};
    return (struct indexed_function){0};
}

bool function_index_is_plt(const struct binary *binary, uint64_t address)
{
    size_t count;
    for (const Elf64_Shdr *section = binary_sections(binary, &count); count--; section++)
        if (address - section->sh_addr < section->sh_size &&
            g_str_has_prefix(binary_section_name(binary, section), ".plt"))
            return true;
    return false;
}

char *function_index_name(const struct function_index *index,
                          const struct indexed_function *function)
{
    if (function->symbol) {
        g_autofree char *name = symbol_demangle(function->symbol->name);
        return g_strconcat(name, function->symbol->kind == SYMBOL_RESOLVER ? " (resolver)" : "",
                           NULL);
    }
    if (!function->size)
        return g_strdup("<other code>");
    if (function_index_is_plt(index->binary, function->address))
        return g_strdup("<plt>");
    g_autofree char *module = g_path_get_basename(binary_name(index->binary));
    return g_strdup_printf("%s+0x%" PRIx64, module, function->address);
}
