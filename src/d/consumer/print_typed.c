#include "d/consumer/print_typed.h"

#include <inttypes.h>
#include <string.h>

enum {
    INDENT = 4,
    /* Unions of unions can have a number of members that is exponential in their depth. */
    OUTPUT_LIMIT = 16 << 20
};

struct typed_printer {
    GString *text;
    size_t end; /* the length of `text` at which the rest is left out */
    d_arena *names;
};

static void print_value(struct typed_printer *printer, const struct d_type *type, const char *bytes,
                        int depth);

static void print_character(GString *text, uint8_t character)
{
    if (g_ascii_isprint(character))
        g_string_append_printf(text, "'%c'", character);
    else
        g_string_append_printf(text, character ? "'\\%03o'" : "'\\%o'", character);
}

static void print_scalar(GString *text, const struct d_type *type, uint64_t bits)
{
    for (const struct d_enumerator *it = type->enumerators; it; it = it->next) {
        if (d_type_narrow(type, it->value) == d_type_narrow(type, bits)) {
            g_string_append(text, it->name);
            return;
        }
    }
    if (type->enumerators)
        g_string_append_printf(text, "%" PRId64, (int64_t)d_type_narrow(type, bits));
    else if (type->kind == TYPE_FLOAT)
        g_string_append_printf(text, "%+.7e", d_float_of(type, bits));
    else if (type->size == 1 && type->is_signed)
        print_character(text, bits);
    else
        g_string_append_printf(text, "%#" PRIx64, bits & UINT64_MAX >> (64 - 8 * type->size));
}

static uint64_t read_bits(const struct d_type *type, const char *bytes)
{
    uint64_t bits = 0;
    memcpy(&bits, bytes, MIN(type->size, sizeof bits));
    return bits;
}

static void print_type(struct typed_printer *printer, const struct d_type *type)
{
    g_string_append(printer->text, d_type_name(printer->names, type));
    g_ptr_array_set_size(printer->names, 0);
}

/* The type, then the value, on a new line. `member` is NULL for an element of an array. */
static void print_line(struct typed_printer *printer, const struct d_type *type,
                       const struct d_member *member, const char *bytes, int depth)
{
    GString *text = printer->text;
    g_string_append_printf(text, "\n%*s", INDENT * depth, "");
    print_type(printer, type);
    if (member && member->name) {
        g_string_append_printf(text, text->str[text->len - 1] == '*' ? "%s" : " %s", member->name);
        g_string_append_printf(text, member->bits ? " :%u =" : " =", member->bits);
    }
    g_string_append_c(text, ' ');
    if (member && member->bits)
        g_string_append_printf(text, "%#" PRIx64,
                               read_bits(type, bytes) >> member->first_bit &
                                   UINT64_MAX >> (64 - member->bits));
    else
        print_value(printer, type, bytes, depth);
}

static bool has_room(const struct typed_printer *printer)
{
    return printer->text->len < printer->end;
}

static void print_members(struct typed_printer *printer, const struct d_type *type,
                          const char *bytes, int depth)
{
    g_string_append_c(printer->text, '{');
    for (const struct d_member *it = type->members; it && has_room(printer); it = it->next)
        if (it->name || d_is_compound(it->type))
            print_line(printer, it->type, it, bytes + it->offset, depth + 1);
    g_string_append_printf(printer->text, "\n%*s}", INDENT * depth, "");
}

/* Printable characters that a NUL ends. A string need not have the NUL. */
static bool holds_text(const struct d_type *type, const char *bytes)
{
    size_t length = 0;
    while (length < type->size && g_ascii_isprint(bytes[length]))
        length++;
    return d_is_text(type) && (length < type->size ? !bytes[length] : type->kind == TYPE_STRING);
}

static void print_elements(struct typed_printer *printer, const struct d_type *type,
                           const char *bytes, int depth)
{
    const struct d_type *element = type->kind == TYPE_STRING ? &d_char : type->target;
    size_t size = type->kind == TYPE_STRING ? strnlen(bytes, type->size) : type->size;
    if (holds_text(type, bytes)) {
        g_string_append_printf(printer->text, depth ? "[ \"%.*s\" ]" : "\"%.*s\"", (int)size,
                               bytes);
        return;
    }
    g_string_append(printer->text, "[ ");
    for (size_t at = 0; at < size && has_room(printer); at += element->size) {
        g_string_append(printer->text, at ? ", " : "");
        if (d_is_compound(element))
            print_line(printer, element, NULL, bytes + at, depth + 1);
        else
            print_value(printer, element, bytes + at, depth);
    }
    if (d_is_compound(element))
        g_string_append_printf(printer->text, "\n%*s]", INDENT * depth, "");
    else
        g_string_append(printer->text, " ]");
}

static void print_value(struct typed_printer *printer, const struct d_type *type, const char *bytes,
                        int depth)
{
    if (d_is_compound(type))
        print_members(printer, type, bytes, depth);
    else if (d_is_by_reference(type))
        print_elements(printer, type, bytes, depth);
    else if (type->size > sizeof(uint64_t))
        g_string_append(printer->text, "<unknown encoding>");
    else
        print_scalar(printer->text, type, read_bits(type, bytes));
}

void d_print_typed(GString *text, const struct d_type *type, const struct d_value *value)
{
    g_autoptr(GPtrArray) names = d_arena_new();
    struct typed_printer printer = {text, text->len + OUTPUT_LIMIT, names};
    g_autofree char *whole = g_malloc0(MAX(type->size, sizeof value->integer));
    if (value->bytes)
        memcpy(whole, value->bytes, MIN(value->length, type->size));
    else
        memcpy(whole, &value->integer, sizeof value->integer);

    print_type(&printer, type);
    g_string_append_c(text, ' ');
    print_value(&printer, type, whole, 0);
    g_string_append(text, has_room(&printer) ? "\n" : " (cut at 16 MiB)\n");
}
