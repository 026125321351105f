#include "symbols/pointers.h"

#include <stdlib.h>
#include <string.h>

#ifndef DT_RELR
#define DT_RELRSZ 35
#define DT_RELR   36
#endif

#define WORD sizeof(uint64_t)

struct reading {
    const struct binary *binary;
    uint64_t start, end;
    uint64_t first_place, last_place;
    GArray *pointers;
};

static uint64_t word_in(const uint8_t *bytes)
{
    uint64_t word = 0;
    if (bytes)
        memcpy(&word, bytes, sizeof word);
    return word;
}

static void add(struct reading *reading, struct pointer pointer)
{
    if (pointer.place >= reading->first_place && pointer.place <= reading->last_place &&
        (pointer.symbol || (pointer.value >= reading->start && pointer.value < reading->end)))
        g_array_append_val(reading->pointers, pointer);
}

static void add_stored(struct reading *reading, uint64_t place)
{
    add(reading,
        (struct pointer){place, word_in(binary_bytes(reading->binary, place, WORD)), NULL});
}

static const uint8_t *dynamic_table(const struct binary *binary, int64_t tag, int64_t size_tag,
                                    uint64_t *size)
{
    uint64_t address;
    const uint8_t *bytes = NULL;
    if (binary_dynamic_value(binary, tag, &address) && binary_dynamic_value(binary, size_tag, size))
        bytes = binary_bytes(binary, address, *size);
    if (!bytes)
        *size = 0;
    return bytes;
}

static void read_relocations(struct reading *reading, const uint8_t *table, uint64_t size)
{
    size_t symbol_count;
    const Elf64_Sym *symbols = binary_dynamic_symbols(reading->binary, &symbol_count);
    for (size_t i = 0; table && i < size / sizeof(Elf64_Rela); i++) {
        Elf64_Rela entry;
        memcpy(&entry, table + i * sizeof entry, sizeof entry);
        struct pointer pointer = {entry.r_offset, entry.r_addend, NULL};
        size_t index = ELF64_R_SYM(entry.r_info);
        if (index && index < symbol_count) {
            const Elf64_Sym *symbol = &symbols[index];
            pointer.symbol = binary_dynamic_name(reading->binary, symbol);
            pointer.value = symbol->st_shndx == SHN_UNDEF ? 0 : pointer.value + symbol->st_value;
        }
        add(reading, pointer);
    }
}

/* An even word is a place. An odd one is a bitmap of the 63 words that come next. */
static void read_packed_relocations(struct reading *reading)
{
    uint64_t size, place = 0;
    const uint8_t *table = dynamic_table(reading->binary, DT_RELR, DT_RELRSZ, &size);
    for (size_t i = 0; i < size / WORD; i++) {
        uint64_t word = word_in(table + i * WORD);
        if (word % 2 == 0) {
            add_stored(reading, word);
            place = word + WORD;
            continue;
        }
        for (unsigned bit = 1; bit < 64; bit++, place += WORD)
            if (word >> bit & 1)
                add_stored(reading, place);
    }
}

static void read_all_words(struct reading *reading)
{
    size_t count;
    const Elf64_Phdr *segments = binary_segments(reading->binary, &count);
    for (size_t i = 0; i < count; i++) {
        if (segments[i].p_type != PT_LOAD)
            continue;
        size_t size;
        uint64_t first = (MAX(segments[i].p_vaddr, reading->first_place) + WORD - 1) / WORD * WORD;
        if (first - segments[i].p_vaddr >= segments[i].p_filesz)
            continue;
        const uint8_t *bytes = binary_bytes_from(reading->binary, first, &size);
        for (size_t offset = 0; offset + WORD <= size && first + offset <= reading->last_place;
             offset += WORD)
            add(reading, (struct pointer){first + offset, word_in(bytes + offset), NULL});
    }
}

static int compare_places(const void *left, const void *right)
{
    const struct pointer *first = left, *second = right;
    return (first->place > second->place) - (first->place < second->place);
}

/* A relocation overrides the word stored at its place, and the sort is stable. */
static void keep_first_at_each_place(GArray *pointers)
{
    struct pointer *all = (struct pointer *)pointers->data;
    size_t kept = 0;
    for (size_t i = 0; i < pointers->len; i++)
        if (!kept || all[kept - 1].place != all[i].place)
            all[kept++] = all[i];
    g_array_set_size(pointers, kept);
}

static GArray *read_places(const struct binary *binary, uint64_t start, uint64_t end,
                           uint64_t first_place, uint64_t last_place)
{
    struct reading reading = {binary,     start,
                              end,        first_place,
                              last_place, g_array_new(FALSE, FALSE, sizeof(struct pointer))};
    uint64_t size;
    const uint8_t *table = dynamic_table(binary, DT_RELA, DT_RELASZ, &size);
    read_relocations(&reading, table, size);
    table = dynamic_table(binary, DT_JMPREL, DT_PLTRELSZ, &size);
    read_relocations(&reading, table, size);
    read_packed_relocations(&reading);
    const Elf64_Shdr *ifuncs = binary_section(binary, ".rela.plt");
    if (!table && ifuncs) /* a static program, which applies them itself */
        read_relocations(&reading, binary_section_bytes(binary, ifuncs), ifuncs->sh_size);
    if (binary_header(binary)->e_type == ET_EXEC)
        read_all_words(&reading);
    g_array_sort(reading.pointers, compare_places);
    keep_first_at_each_place(reading.pointers);
    return reading.pointers;
}

GArray *pointers_read(const struct binary *binary, uint64_t start, uint64_t end)
{
    return read_places(binary, start, end, 0, UINT64_MAX);
}

GArray *pointers_read_got(const struct binary *binary, uint64_t start, uint64_t end)
{
    uint64_t first = end, last = 0;
    size_t count;
    for (const Elf64_Shdr *section = binary_sections(binary, &count); count--; section++) {
        if (g_str_has_prefix(binary_section_name(binary, section), ".got")) {
            first = MIN(first, section->sh_addr);
            last = MAX(last, section->sh_addr + section->sh_size);
        }
    }
    return read_places(binary, start, end, first, last);
}

const struct pointer *pointers_at(const GArray *pointers, uint64_t place)
{
    struct pointer key = {.place = place};
    return pointers->len ? bsearch(&key, pointers->data, pointers->len, sizeof key, compare_places)
                         : NULL;
}

/* Where the loader finds functions to call: by tag, or by section in a static program. */
struct call_list {
    int64_t tag, size_tag; /* without a size tag, one function and not an array */
    const char *section;
};

static void add_calls(GArray *functions, const struct binary *binary, const GArray *pointers,
                      struct call_list list)
{
    uint64_t address, size = 0;
    const Elf64_Shdr *section = binary_section(binary, list.section);
    if (binary_dynamic_value(binary, list.tag, &address)) {
        binary_dynamic_value(binary, list.size_tag, &size);
    } else if (section) {
        address = section->sh_addr;
        size = section->sh_size;
    } else {
        return;
    }
    if (list.size_tag == DT_NULL) {
        g_array_append_val(functions, address);
        return;
    }
    for (size_t i = 0; i < size / WORD && binary_bytes(binary, address, size); i++) {
        const struct pointer *pointer = pointers_at(pointers, address + i * WORD);
        if (pointer && pointer->value)
            g_array_append_val(functions, pointer->value);
    }
}

GArray *pointers_initializers(const struct binary *binary, const GArray *pointers)
{
    static const struct call_list lists[] = {
        {DT_PREINIT_ARRAY, DT_PREINIT_ARRAYSZ, ".preinit_array"},
        {DT_INIT, DT_NULL, ".init"},
        {DT_INIT_ARRAY, DT_INIT_ARRAYSZ, ".init_array"},
    };
    GArray *functions = g_array_new(FALSE, FALSE, WORD);
    for (size_t i = 0; i < G_N_ELEMENTS(lists); i++)
        add_calls(functions, binary, pointers, lists[i]);
    return functions;
}

GArray *pointers_finalizers(const struct binary *binary, const GArray *pointers)
{
    GArray *functions = g_array_new(FALSE, FALSE, WORD);
    add_calls(functions, binary, pointers, (struct call_list){DT_FINI, DT_NULL, ".fini"});
    add_calls(functions, binary, pointers,
              (struct call_list){DT_FINI_ARRAY, DT_FINI_ARRAYSZ, ".fini_array"});
    return functions;
}
