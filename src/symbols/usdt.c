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

/* `name` has no %. Sets `shift` for the registers that are the second byte of another. */
static int register_number(const char *name, uint8_t *shift)
{
    static const char *const spellings[REGISTER_NONE][4] = {
        {"rax", "eax", "ax", "al"},      {"rcx", "ecx", "cx", "cl"},
        {"rdx", "edx", "dx", "dl"},      {"rbx", "ebx", "bx", "bl"},
        {"rbp", "ebp", "bp", "bpl"},     {"rsi", "esi", "si", "sil"},
        {"rdi", "edi", "di", "dil"},     {"r8", "r8d", "r8w", "r8b"},
        {"r9", "r9d", "r9w", "r9b"},     {"r10", "r10d", "r10w", "r10b"},
        {"r11", "r11d", "r11w", "r11b"}, {"r12", "r12d", "r12w", "r12b"},
        {"r13", "r13d", "r13w", "r13b"}, {"r14", "r14d", "r14w", "r14b"},
        {"r15", "r15d", "r15w", "r15b"}, [REGISTER_RSP] = {"rsp", "esp", "sp", "spl"},
        [REGISTER_RIP] = {"rip"}};
    static const char high_bytes[] = "acdb";

    for (int number = 0; number < REGISTER_NONE; number++)
        for (size_t width = 0; width < G_N_ELEMENTS(*spellings); width++)
            if (!g_strcmp0(spellings[number][width], name))
                return number;
    if (!*name || !strchr(high_bytes, *name) || !g_str_equal(name + 1, "h"))
        return -1;
    *shift = 8;
    return strchr(high_bytes, *name) - high_bytes;
}

static bool parse_register(const char *text, uint8_t *number, uint8_t *shift)
{
    int found = *text == '%' ? register_number(text + 1, shift) : *text ? -1 : REGISTER_NONE;
    *number = found;
    return found >= 0;
}

static bool add_symbol(const char *name, const struct symbol_table *symbols, uint64_t bias,
                       uint64_t *sum)
{
    for (guint i = 0; i < symbols->symbols->len; i++) {
        const struct symbol *symbol = &g_array_index(symbols->symbols, struct symbol, i);
        if (g_str_equal(symbol->name, name)) {
            *sum += bias + symbol->address;
            return true;
        }
    }
    return false;
}

/* Numbers and symbols, added up: `8+table`, `table-8`. */
static bool parse_sum(const char *text, const struct symbol_table *symbols, uint64_t bias,
                      int64_t *result)
{
    uint64_t sum = 0;
    while (*text) {
        bool negative = *text == '-';
        text += negative || *text == '+';
        g_autofree char *term = g_strndup(text, strcspn(text, "+-"));
        char *end = term;
        uint64_t number = g_ascii_isdigit(*term) ? g_ascii_strtoull(term, &end, 0) : 0;
        if (!*term || (*end && (negative || !add_symbol(term, symbols, bias, &sum))))
            return false;
        sum += negative ? -number : number;
        text += strlen(term);
    }
    *result = sum;
    return true;
}

/* displacement(base,index,scale), of which any part may be missing. */
static bool parse_memory(char *text, const struct symbol_table *symbols, uint64_t bias,
                         struct script_operand *operand)
{
    char *displacement = strsep(&text, "(");
    uint8_t unused;
    operand->in_memory = true;
    if (text) {
        text = strsep(&text, ")");
        const char *base = strsep(&text, ","), *index = strsep(&text, ",");
        if (!parse_register(base, &operand->base, &unused) ||
            !parse_register(index ? index : "", &operand->index, &unused))
            return false;
        operand->scale = text ? g_ascii_strtoull(text, NULL, 10) : 1;
    }
    /* `symbol(%rip)` is the symbol's own address. */
    if (operand->base == REGISTER_RIP)
        operand->base = REGISTER_NONE;
    return parse_sum(displacement, symbols, bias, &operand->displacement);
}

static bool parse_operand(char *text, const struct symbol_table *symbols, uint64_t bias,
                          struct script_operand *operand)
{
    char *at = strchr(text, '@');
    int64_t size = at ? g_ascii_strtoll(text, NULL, 10) : 8;
    *operand = (struct script_operand){.size = size, .base = REGISTER_NONE, .index = REGISTER_NONE};
    text = at ? at + 1 : text;
    if (!size || size < -8 || size > 8)
        return false;
    if (*text == '$')
        return parse_sum(text + 1, symbols, bias, &operand->displacement);
    if (*text == '%')
        return parse_register(text, &operand->base, &operand->shift);
    return parse_memory(text, symbols, bias, operand);
}

int usdt_parse_operands(const struct usdt_note *note, const struct symbol_table *symbols,
                        uint64_t bias, struct script_operand operands[SCRIPT_ARGUMENT_LIMIT])
{
    g_auto(GStrv) words = g_strsplit(note->arguments, " ", 0);
    int count = 0;
    for (char **word = words; *word && count < SCRIPT_ARGUMENT_LIMIT; word++)
        if (**word && !parse_operand(*word, symbols, bias, &operands[count++]))
            return -1;
    return count;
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
