/* The layouts are those of pcHeader, _func and moduledata in Go's runtime/symtab.go. */
#include "symbols/go_table.h"

#include <string.h>

#include "symbols/pointers.h"

#define MAGIC_1_18 0xfffffff0
#define MAGIC_1_20 0xfffffff1

enum {
    FLAG_TOP_FRAME = 1,
    FLAG_WRITES_SP = 2,
    MODULE_TEXT_OFFSET = 176
};

struct header {
    uint32_t magic;
    uint8_t zeros[2], instruction_quantum, pointer_bytes;
    uint64_t function_count, file_count, text;
    uint64_t names, units, files, values, functions; /* offsets from the header */
};

struct entry {
    uint32_t start, name, unused_1[2];
    uint32_t frame_sizes, files, lines; /* offsets among the tables of values */
    uint32_t unused_2, unit;
    uint8_t tail[8]; /* a first line since 1.20, then an id and the flags */
};

struct go_table {
    struct header header;
    const uint8_t *bytes;
    size_t size;
};

static uint32_t word_at(const struct go_table *table, uint64_t offset)
{
    uint32_t word = UINT32_MAX;
    if (offset <= table->size - sizeof word)
        memcpy(&word, table->bytes + offset, sizeof word);
    return word;
}

static const char *string_at(const struct go_table *table, uint64_t offset)
{
    return offset < table->size && memchr(table->bytes + offset, 0, table->size - offset)
               ? (const char *)table->bytes + offset
               : NULL;
}

static bool read_header(struct go_table *table, const struct binary *binary, uint64_t address)
{
    struct header *header = &table->header;
    table->bytes = binary_bytes_from(binary, address, &table->size);
    if (table->size < sizeof *header)
        return false;
    memcpy(header, table->bytes, sizeof *header);
    return (header->magic == MAGIC_1_18 || header->magic == MAGIC_1_20) && !header->zeros[0] &&
           !header->zeros[1] && header->pointer_bytes == 8 && header->names < header->functions &&
           header->functions < table->size && header->function_count < table->size / 8;
}

/* An external linker merges the table into another section. Returns its address, or 0. */
static uint64_t find_header(struct go_table *table, const struct binary *binary)
{
    static const char *const names[] = {".gopclntab", ".data.rel.ro.gopclntab", ".data.rel.ro"};
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        const Elf64_Shdr *section = binary_section(binary, names[i]);
        if (!section || !binary_section_bytes(binary, section))
            continue;
        for (uint64_t at = 0; at < section->sh_size; at += sizeof(uint64_t))
            if (read_header(table, binary, section->sh_addr + at))
                return section->sh_addr + at;
    }
    return 0;
}

/* Where the header does not say, the module's description does. It begins by pointing at the table.
 */
static uint64_t find_text(const struct binary *binary, uint64_t header)
{
    uint64_t start, end;
    binary_extent(binary, &start, &end);
    g_autoptr(GArray) pointers = pointers_read(binary, start, end);
    for (guint i = 0; i < pointers->len; i++) {
        const struct pointer *first = &g_array_index(pointers, struct pointer, i), *text;
        if (first->value == header &&
            (text = pointers_at(pointers, first->place + MODULE_TEXT_OFFSET)))
            return text->value;
    }
    return 0;
}

struct go_table *go_table_open(const struct binary *binary)
{
    struct go_table table;
    bool is_go = binary_section(binary, ".go.buildinfo") || binary_section(binary, ".gopclntab");
    uint64_t address = is_go ? find_header(&table, binary) : 0;
    if (address && !table.header.text)
        table.header.text = find_text(binary, address);
    return address && table.header.text ? g_memdup2(&table, sizeof table) : NULL;
}

bool go_table_function_at(const struct go_table *table, uint64_t address,
                          struct go_function *function)
{
    /* The index has a start and an offset for each function, and then the end of the last. */
    const struct header *header = &table->header;
    uint64_t place = address - header->text, low = 0, high = header->function_count;
    if (place < word_at(table, header->functions) ||
        place >= word_at(table, header->functions + 8 * high))
        return false;
    while (high - low > 1) {
        uint64_t middle = (low + high) / 2;
        *(word_at(table, header->functions + 8 * middle) <= place ? &low : &high) = middle;
    }
    uint64_t offset = header->functions + word_at(table, header->functions + 8 * low + 4);
    struct entry entry;
    if (offset > table->size - sizeof entry)
        return false;
    memcpy(&entry, table->bytes + offset, sizeof entry);
    uint8_t flags = entry.tail[header->magic == MAGIC_1_18 ? 1 : 5];
    *function = (struct go_function){
        .address = header->text + entry.start,
        .size = word_at(table, header->functions + 8 * high) - entry.start,
        .name = string_at(table, header->names + entry.name),
        .is_outermost = flags & FLAG_TOP_FRAME,
        .switches_stacks = flags & FLAG_WRITES_SP,
        .entry = table->bytes + offset,
    };
    return function->name;
}

static uint32_t take_varint(const struct go_table *table, uint64_t *offset)
{
    uint32_t value = 0;
    for (unsigned shift = 0, byte = 0x80; byte & 0x80 && shift < 32 && *offset < table->size;
         shift += 7)
        value |= ((byte = table->bytes[(*offset)++]) & 0x7f) << shift;
    return value;
}

/* A table of values is a list of pairs: a zigzag change of the value, and the code that it covers.
 * `until` is lowered to the end of the value's range. */
static int32_t value_at(const struct go_table *table, const struct go_function *function,
                        size_t field, uint64_t address, uint64_t *until)
{
    uint32_t start, value = UINT32_MAX;
    memcpy(&start, function->entry + field, sizeof start);
    uint64_t offset = table->header.values + start, end = function->address;
    for (bool first = true; start; first = false) {
        uint32_t change = take_varint(table, &offset);
        if (!change && !first)
            break;
        value += change & 1 ? ~(change >> 1) : change >> 1;
        end += (uint64_t)take_varint(table, &offset) * table->header.instruction_quantum;
        if (address < end) {
            *until = MIN(*until, end);
            return (int32_t)value;
        }
    }
    return -1;
}

int32_t go_table_frame_size(const struct go_table *table, const struct go_function *function,
                            uint64_t address)
{
    return value_at(table, function, offsetof(struct entry, frame_sizes), address, &(uint64_t){0});
}

struct go_line go_table_line(const struct go_table *table, const struct go_function *function,
                             uint64_t address)
{
    struct go_line found = {.until = UINT64_MAX};
    struct entry entry;
    memcpy(&entry, function->entry, sizeof entry);
    int32_t file = value_at(table, function, offsetof(struct entry, files), address, &found.until);
    int32_t line = value_at(table, function, offsetof(struct entry, lines), address, &found.until);
    if (file >= 0 && line > 0) {
        uint32_t name = word_at(table, table->header.units + 4 * ((uint64_t)entry.unit + file));
        found.file = string_at(table, table->header.files + name);
        found.line = (uint32_t)line;
    }
    return found;
}

bool go_table_is_go(const struct binary *binary)
{
    return binary_section(binary, ".go.buildinfo") || binary_section(binary, ".note.go.buildid");
}
