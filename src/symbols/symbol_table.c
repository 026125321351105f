#include "symbols/symbol_table.h"

#include <libiberty/demangle.h>
#include <stdlib.h>
#include <string.h>

#include "symbols/mini_debug.h"

#define VERSION_HIDDEN 0x8000

struct reading {
    struct symbol_table *table;
    uint64_t start, end;
};

static bool kind_of(const Elf64_Sym *entry, enum symbol_kind *kind)
{
    switch (ELF64_ST_TYPE(entry->st_info)) {
    case STT_GNU_IFUNC:
        *kind = SYMBOL_RESOLVER;
        return true;
    case STT_FUNC:
        *kind = SYMBOL_FUNCTION;
        return true;
    case STT_NOTYPE:
        *kind = SYMBOL_LABEL;
        return true;
    case STT_OBJECT:
        *kind = SYMBOL_DATA;
        return true;
    default:
        return false;
    }
}

static void add(struct reading *reading, const Elf64_Sym *entry, const char *name,
                struct symbol symbol)
{
    if (entry->st_shndx == SHN_UNDEF || entry->st_shndx == SHN_ABS ||
        entry->st_value < reading->start || entry->st_value >= reading->end || !name || !*name ||
        !kind_of(entry, &symbol.kind))
        return;
    const char *version = strchrnul(name, '@');
    symbol.address = entry->st_value;
    symbol.size = MIN(entry->st_size, reading->end - entry->st_value);
    symbol.name = g_string_chunk_insert_len(reading->table->names, name, version - name);
    symbol.binding = ELF64_ST_BIND(entry->st_info);
    symbol.obsolete |= version[0] && version[1] != '@';
    g_array_append_val(reading->table->symbols, symbol);
}

static void read_dynamic(struct reading *reading, const struct binary *binary)
{
    size_t count;
    const Elf64_Sym *entries = binary_dynamic_symbols(binary, &count);
    uint64_t address;
    const uint8_t *versions = binary_dynamic_value(binary, DT_VERSYM, &address)
                                  ? binary_bytes(binary, address, count * sizeof(Elf64_Versym))
                                  : NULL;
    for (size_t i = 0; i < count; i++) {
        Elf64_Versym version = 0;
        if (versions)
            memcpy(&version, versions + i * sizeof version, sizeof version);
        add(reading, &entries[i], binary_dynamic_name(binary, &entries[i]),
            (struct symbol){.exported = true, .obsolete = version & VERSION_HIDDEN});
    }
}

static bool read_static(struct reading *reading, const struct binary *binary)
{
    const Elf64_Shdr *section = binary_section(binary, ".symtab");
    const uint8_t *entries = section ? binary_section_bytes(binary, section) : NULL;
    if (!entries)
        return false;
    for (size_t i = 0; i < section->sh_size / sizeof(Elf64_Sym); i++) {
        Elf64_Sym entry;
        memcpy(&entry, entries + i * sizeof entry, sizeof entry);
        add(reading, &entry, elf_strptr(binary_elf(binary), section->sh_link, entry.st_name),
            (struct symbol){0});
    }
    return true;
}

static void read_mini_debug(struct reading *reading, const struct binary *binary)
{
    g_autoptr(GByteArray) image = mini_debug_read(binary);
    Elf *elf = image ? elf_memory((char *)image->data, image->len) : NULL;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        const Elf64_Shdr *header = elf64_getshdr(section);
        const Elf_Data *data =
            header && header->sh_type == SHT_SYMTAB ? elf_getdata(section, NULL) : NULL;
        for (size_t i = 0; data && i < data->d_size / sizeof(Elf64_Sym); i++) {
            const Elf64_Sym *entry = (const Elf64_Sym *)data->d_buf + i;
            add(reading, entry, elf_strptr(elf, header->sh_link, entry->st_name),
                (struct symbol){0});
        }
    }
    elf_end(elf);
}

#define ORDER_BY(first, second)                                                                    \
    do {                                                                                           \
        if ((first) != (second))                                                                   \
            return (first) < (second) ? -1 : 1;                                                    \
    } while (0)

int symbol_compare_names(const struct symbol *first, const struct symbol *second)
{
    ORDER_BY(!first->exported, !second->exported);
    ORDER_BY(first->obsolete, second->obsolete);
    ORDER_BY(strspn(first->name, "_"), strspn(second->name, "_"));
    ORDER_BY(first->binding == STB_LOCAL, second->binding == STB_LOCAL);
    ORDER_BY(first->binding == STB_WEAK, second->binding == STB_WEAK);
    ORDER_BY(strlen(first->name), strlen(second->name));
    return strcmp(first->name, second->name);
}

static int compare_symbols(const void *left, const void *right)
{
    const struct symbol *first = left, *second = right;
    ORDER_BY(first->address, second->address);
    ORDER_BY(first->kind, second->kind);
    return symbol_compare_names(first, second);
}

struct symbol_table *symbol_table_read(struct binary *binary, uint64_t start, uint64_t end)
{
    struct symbol_table *table = g_new(struct symbol_table, 1);
    table->symbols = g_array_new(FALSE, FALSE, sizeof(struct symbol));
    table->names = g_string_chunk_new(1 << 16);
    struct reading reading = {table, start, end};
    read_dynamic(&reading, binary);
    const char *path = binary_debug_path(binary);
    g_autoptr(binary_t) debug = path ? binary_open(path, path, NULL) : NULL;
    if (!(debug && read_static(&reading, debug)) && !read_static(&reading, binary))
        read_mini_debug(&reading, binary);
    g_array_sort(table->symbols, compare_symbols);
    return table;
}

void symbol_table_free(struct symbol_table *table)
{
    if (!table)
        return;
    g_array_unref(table->symbols);
    g_string_chunk_free(table->names);
    g_free(table);
}

const struct symbol *symbol_table_at(const struct symbol_table *table, uint64_t address)
{
    const struct symbol *symbols = (const struct symbol *)table->symbols->data;
    size_t low = 0, high = table->symbols->len;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (symbols[middle].address < address)
            low = middle + 1;
        else
            high = middle;
    }
    return low < table->symbols->len && symbols[low].address == address ? &symbols[low] : NULL;
}

size_t symbol_cold_parent_length(const char *name)
{
    /* GCC's, BOLT's, and Clang's for basic block sections. A number may follow. */
    static const char *const suffixes[] = {".cold", ".warm", ".__part", ".eh"};
    size_t length = strlen(name);
    while (length && (g_ascii_isdigit(name[length - 1]) || name[length - 1] == '.'))
        length--;
    for (size_t i = 0; i < G_N_ELEMENTS(suffixes); i++) {
        size_t size = strlen(suffixes[i]);
        if (length > size && strncmp(name + length - size, suffixes[i], size) == 0)
            return length - size;
    }
    return 0;
}

char *symbol_demangle(const char *name)
{
    char *demangled = cplus_demangle(name, DMGL_AUTO | DMGL_PARAMS | DMGL_ANSI);
    char *text = g_utf8_make_valid(demangled ? demangled : name, -1);
    free(demangled);
    return text;
}
