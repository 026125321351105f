#include "listings/targets.h"

#include <inttypes.h>

#include "patch/disassemble.h"
#include "symbols/pointers.h"
#include "symbols/symbol_table.h"
#include "symbols/unwind.h"

#define PLT_ENTRY_SIZE 16 /* at most; each starts by jumping through its slot */

struct targets {
    struct binary *binary;
    struct symbol_table *table;
    GArray *pointers;
    GArray *frames; /* struct unwind_range, by address; read when no symbol has a size */
};

struct targets *targets_new(struct binary *binary)
{
    uint64_t start, end;
    binary_extent(binary, &start, &end);
    struct targets *targets = g_new0(struct targets, 1);
    targets->binary = binary;
    targets->table = symbol_table_read(binary, start, end);
    targets->pointers = pointers_read_got(binary, start, end);
    return targets;
}

void targets_free(struct targets *targets)
{
    symbol_table_free(targets->table);
    g_array_unref(targets->pointers);
    g_clear_pointer(&targets->frames, g_array_unref);
    g_free(targets);
}

/* In an array whose items begin with their address, the last that starts at or before one. */
static const void *last_before(GArray *items, uint64_t address)
{
    size_t size = g_array_get_element_size(items), low = 0, high = items->len;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (*(const uint64_t *)(items->data + middle * size) <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low ? items->data + (low - 1) * size : NULL;
}

G_STATIC_ASSERT(offsetof(struct symbol, address) == 0);
G_STATIC_ASSERT(offsetof(struct unwind_range, address) == 0);

/* Symbols at one address are ordered by preference. One with no size names only its own address. */
static const struct symbol *symbol_around(const struct targets *targets, uint64_t address)
{
    const struct symbol *last = last_before(targets->table->symbols, address);
    const struct symbol *first = last ? symbol_table_at(targets->table, last->address) : NULL;
    for (const struct symbol *symbol = first; symbol && symbol <= last; symbol++)
        if (address - symbol->address < symbol->size)
            return symbol;
    return first && first->address == address ? first : NULL;
}

static const char *section_at(const struct targets *targets, uint64_t address)
{
    size_t count;
    const Elf64_Shdr *sections = binary_sections(targets->binary, &count);
    for (size_t i = 0; i < count; i++)
        if (sections[i].sh_flags & SHF_ALLOC && !(sections[i].sh_flags & SHF_TLS) &&
            address - sections[i].sh_addr < sections[i].sh_size)
            return binary_section_name(targets->binary, &sections[i]);
    return "";
}

/* A GOT slot holds an imported symbol, or an address in the module, such as an ifunc's choice. */
static const char *symbol_in_slot(const struct targets *targets, uint64_t slot)
{
    const struct pointer *pointer = pointers_at(targets->pointers, slot);
    if (!pointer || pointer->symbol || !pointer->value)
        return pointer ? pointer->symbol : NULL;
    const struct symbol *symbol = symbol_table_at(targets->table, pointer->value);
    return symbol ? symbol->name : NULL;
}

static uint64_t slot_of_entry(const struct targets *targets, uint64_t entry)
{
    size_t size = 0;
    const uint8_t *bytes = binary_bytes_from(targets->binary, entry, &size);
    g_autoptr(GArray) references = g_array_new(FALSE, FALSE, sizeof(struct disassembly_reference));
    disassemble_references(bytes, bytes ? MIN(size, PLT_ENTRY_SIZE) : 0, entry, references);
    return references->len ? g_array_index(references, struct disassembly_reference, 0).target : 0;
}

char *targets_name(struct targets *targets, uint64_t address)
{
    const char *section = section_at(targets, address);
    bool in_plt = g_str_has_prefix(section, ".plt") || g_str_equal(section, ".iplt");
    if (in_plt || g_str_has_prefix(section, ".got")) {
        const char *symbol =
            symbol_in_slot(targets, in_plt ? slot_of_entry(targets, address) : address);
        g_autofree char *name = symbol ? symbol_demangle(symbol) : NULL;
        return name ? g_strconcat(name, in_plt ? "@plt" : "@got", NULL) : NULL;
    }
    const struct symbol *symbol = symbol_around(targets, address);
    g_autofree char *name = symbol ? symbol_demangle(symbol->name) : NULL;
    if (!name || symbol->address == address)
        return g_steal_pointer(&name);
    return g_strdup_printf("%s+0x%" PRIx64, name, address - symbol->address);
}

static int compare_frames(const void *left, const void *right)
{
    const struct unwind_range *a = left, *b = right;
    return (a->address > b->address) - (a->address < b->address);
}

bool targets_piece(struct targets *targets, uint64_t address, struct lines_range *piece, bool *cold)
{
    const struct symbol *symbol = symbol_around(targets, address);
    if (symbol && symbol->size) {
        *piece = (struct lines_range){symbol->address, symbol->address + symbol->size};
        *cold = symbol_cold_parent_length(symbol->name);
        return true;
    }
    if (!targets->frames) {
        g_autoptr(GArray) landing_pads = g_array_new(FALSE, FALSE, sizeof(uint64_t));
        targets->frames = unwind_ranges(targets->binary, landing_pads);
        g_array_sort(targets->frames, compare_frames);
    }
    const struct unwind_range *frame = last_before(targets->frames, address);
    if (!frame || address - frame->address >= frame->size)
        return false;
    *piece = (struct lines_range){frame->address, frame->address + frame->size};
    *cold = frame->start == UNWIND_MID_FRAME && !strstr(section_at(targets, address), "plt");
    return true;
}
