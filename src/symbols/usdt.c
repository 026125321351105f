/*
 * Each note in .note.stapsdt, of type 3 and owner "stapsdt", holds
 *
 *     probe address | address of .stapsdt.base | semaphore address | provider\0 name\0 arguments\0
 *
 * The second tells how far prelinking has moved the other two.
 */
#include "symbols/usdt.h"

#include <string.h>

enum {
    NOTE_TYPE = 3,
    NOTE_STRINGS = 3
};

static void clear_note(void *note)
{
    g_free(((struct usdt_note *)note)->name);
}

static void add_note(GArray *notes, const char *bytes, size_t size, const Elf64_Shdr *base)
{
    uint64_t addresses[3];
    const char *strings[NOTE_STRINGS];
    size_t at = sizeof addresses;

    for (int i = 0; i < NOTE_STRINGS; i++) {
        if (at >= size || !memchr(bytes + at, '\0', size - at))
            return;
        strings[i] = bytes + at;
        at += strlen(strings[i]) + 1;
    }
    memcpy(addresses, bytes, sizeof addresses);
    uint64_t shift = base && addresses[1] ? base->sh_addr - addresses[1] : 0;
    GString *name = g_string_new(strings[1]);
    g_string_replace(name, "__", "-", 0);
    struct usdt_note note = {addresses[0] + shift, addresses[2] ? addresses[2] + shift : 0,
                             strings[0], strings[2], g_string_free(name, false)};
    g_array_append_val(notes, note);
}

static uint64_t padded(uint64_t size)
{
    return (size + 3) & ~UINT64_C(3);
}

GArray *usdt_read_notes(const struct binary *binary)
{
    GArray *notes = g_array_new(false, false, sizeof(struct usdt_note));
    const Elf64_Shdr *section = binary_section(binary, ".note.stapsdt");
    const char *bytes = section ? binary_section_bytes(binary, section) : NULL;
    const Elf64_Shdr *base = binary_section(binary, ".stapsdt.base");
    Elf64_Nhdr header;

    g_array_set_clear_func(notes, clear_note);
    for (uint64_t at = 0; bytes && at + sizeof header <= section->sh_size;) {
        memcpy(&header, bytes + at, sizeof header);
        uint64_t contents = at + sizeof header + padded(header.n_namesz);
        if (contents + header.n_descsz > section->sh_size)
            break;
        if (header.n_type == NOTE_TYPE)
            add_note(notes, bytes + contents, header.n_descsz, base);
        at = contents + padded(header.n_descsz);
    }
    return notes;
}

char *usdt_function_name(const struct usdt_note *note, const struct symbol_table *symbols)
{
    for (guint i = 0; i < symbols->symbols->len; i++) {
        const struct symbol *symbol = &g_array_index(symbols->symbols, struct symbol, i);
        if (symbol->kind != SYMBOL_FUNCTION || note->address - symbol->address >= symbol->size)
            continue;
        size_t length = symbol_cold_parent_length(symbol->name);
        g_autofree char *name = g_strndup(symbol->name, length ? length : strlen(symbol->name));
        return symbol_demangle(name);
    }
    return g_strdup("");
}
