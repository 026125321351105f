#include "d/consumer/print.h"

#include <inttypes.h>
#include <string.h>
#include <time.h>

#include "views/terminal.h"

enum {
    TRACED_STRING_WIDTH = 33,
    KEY_STRING_WIDTH = 50,
    COMPACT_KEY_WIDTH = 16,
    DUMP_ROW = 16
};

void d_print_dump(const struct d_printer *printer, const char *bytes, size_t size)
{
    GString *text = printer->text;
    g_string_append(text, "\n             0  1  2  3  4  5  6  7  8  9  a  b  c  d  e  f"
                          "  0123456789abcdef\n");
    for (size_t row = 0; row < size; row += DUMP_ROW) {
        g_string_append_printf(text, "     %5zx:", row);
        for (size_t i = row; i < row + DUMP_ROW; i++)
            g_string_append_printf(text, i < size ? " %02x" : "   ",
                                   i < size ? bytes[i] & 0xff : 0);
        g_string_append(text, "  ");
        for (size_t i = row; i < MIN(size, row + DUMP_ROW); i++)
            g_string_append_c(text, g_ascii_isprint(bytes[i]) ? bytes[i] : '.');
        g_string_append_c(text, '\n');
    }
}

/* Printable characters, then nothing but NULs. */
static bool is_text(const struct d_value *value)
{
    size_t length = strlen(value->bytes);
    for (size_t i = 0; i < value->length; i++) {
        char byte = value->bytes[i];
        if (i < length ? g_ascii_iscntrl(byte) && !strchr("\a\b\t\n\v\f\r", byte) : byte)
            return false;
    }
    return (length || !value->length) && g_utf8_validate(value->bytes, length, NULL);
}

/* How much of `text` is the rest of one of the script's own constants, from the same character on.
 */
static size_t own_sequence_length(const GPtrArray *constants, const char *text)
{
    for (guint i = 0; i < constants->len; i++)
        for (const char *at = strchr(constants->pdata[i], *text); at; at = strchr(at + 1, *text))
            if (g_str_has_prefix(text, at))
                return strlen(at);
    return 0;
}

/*
 * A string may come from the program, and must not be able to control a terminal. A script's own
 * colour codes go through variables and strjoin() too, so these are recognized by their contents.
 * Returns a copy to free, or NULL if the string can be printed as it is.
 */
static char *escape_for_terminal(const struct d_printer *printer, const char *text)
{
    if (!printer->control_texts)
        return NULL;
    GString *escaped = g_string_new(NULL);
    for (size_t length; *text; text += length) {
        length = *text == '\t' || *text == '\n' || g_str_has_prefix(text, "\r\n");
        if (length || (g_ascii_iscntrl(*text) &&
                       (length = own_sequence_length(printer->control_texts, text)))) {
            g_string_append_len(escaped, text, length);
            continue;
        }
        for (length = 1; !g_ascii_iscntrl(text[length]);)
            length++;
        g_autofree char *run = g_strndup(text, length), *safe = terminal_escape(run);
        g_string_append(escaped, safe);
    }
    return g_string_free(escaped, false);
}

/* A negative width aligns on the left. */
static void print_bytes(const struct d_printer *printer, const struct d_type *type,
                        const struct d_value *value, const char *margin, int width)
{
    if (d_is_symbolic(type) || (is_text(value) && !printer->options->rawbytes)) {
        g_autofree char *escaped = escape_for_terminal(printer, value->bytes);
        g_string_append_printf(printer->text, "%s%*s", margin, width,
                               escaped ? escaped : value->bytes);
        return;
    }
    g_autofree char *whole = g_malloc0(type->size + 1);
    memcpy(whole, value->bytes, MIN(value->length, type->size));
    d_print_dump(printer, whole, type->size);
}

static void print_stack(const struct d_printer *printer, const char *frames)
{
    g_string_append_c(printer->text, '\n');
    for (const char *end; (end = strchr(frames, '\n')); frames = end + 1)
        g_string_append_printf(printer->text, "%*s%.*s\n", (int)printer->options->stackindent, "",
                               (int)(end - frames), frames);
}

static int integer_width(uint64_t size)
{
    return size == 1 ? 3 : size == 2 ? 5 : 2 * size;
}

/* Only the size of an integer counts here: the two large sizes are signed, the small ones not. */
static void print_integer(const struct d_printer *printer, uint64_t size, uint64_t value,
                          bool padded)
{
    const struct d_type *type = size == 1   ? &d_unsigned_char
                                : size == 2 ? &d_unsigned_short
                                : size == 4 ? &d_int
                                            : &d_long;
    g_string_append_printf(printer->text, "%s%*" PRId64, padded ? " " : "",
                           padded ? integer_width(size) : 0, (int64_t)d_type_narrow(type, value));
}

static void print_unformatted(const struct d_printer *printer, const struct d_type *type,
                              const struct d_value *value, int string_width)
{
    if (type->kind == TYPE_STACK)
        print_stack(printer, value->bytes);
    else if (value->bytes)
        print_bytes(printer, type, value, string_width ? "  " : "", -string_width);
    else
        print_integer(printer, type->size, value->integer, string_width);
}

void d_print_traced(const struct d_printer *printer, const struct d_type *type,
                    const struct d_value *value)
{
    print_unformatted(printer, type, value,
                      d_is_symbolic(type)       ? KEY_STRING_WIDTH
                      : printer->options->quiet ? 0
                                                : TRACED_STRING_WIDTH);
}

void d_print_key(const struct d_printer *printer, const struct d_type *type,
                 const struct d_value *value)
{
    print_unformatted(printer, type, value, KEY_STRING_WIDTH);
}

void d_print_compact_keys(const struct d_printer *printer, const struct d_type *const *types,
                          const struct d_value *keys, unsigned count)
{
    for (unsigned i = 0; i < count; i++) {
        if (keys[i].bytes && types[i]->kind != TYPE_STACK)
            print_bytes(printer, types[i], &keys[i], " ", COMPACT_KEY_WIDTH);
        else
            d_print_key(printer, types[i], &keys[i]);
    }
}

int d_compact_keys_width(const struct d_type *const *types, unsigned count)
{
    int width = 0;
    for (unsigned i = 0; i < count; i++)
        width +=
            1 + (d_is_by_reference(types[i]) ? COMPACT_KEY_WIDTH : integer_width(types[i]->size));
    return width;
}

/* Writes C's format for the conversion's flags. It takes a width and a precision. */
static const char *c_format(char *format, const struct d_conversion *conversion, const char *size,
                            char letter)
{
    char *end = format;
    *end++ = '%';
    const bool flags[] = {conversion->left, conversion->zeros, conversion->alternate,
                          conversion->plus, conversion->space};
    for (size_t i = 0; i < G_N_ELEMENTS(flags); i++)
        if (flags[i])
            *end++ = "-0#+ "[i];
    end = g_stpcpy(g_stpcpy(end, "*.*"), size);
    end[0] = letter;
    end[1] = '\0';
    return format;
}

static int precision_of(const struct d_conversion *conversion)
{
    return conversion->precision > 0 ? conversion->precision : -1;
}

void d_print_fraction(const struct d_printer *printer, const struct d_conversion *conversion,
                      long double value)
{
    char format[16];
    g_string_append_printf(printer->text, c_format(format, conversion, "L", conversion->letter),
                           MAX(conversion->width, 0), conversion->precision, value);
}

static void print_number(const struct d_printer *printer, const struct d_conversion *conversion,
                         const struct d_type *type, uint64_t value)
{
    char letter = conversion->letter, format[16], digits[64];
    struct d_type shown = {.kind = TYPE_INTEGER,
                           .size =
                               conversion->size ? MIN(conversion->size, type->size) : type->size,
                           .is_signed = letter == 'i' || (letter == 'd' && type->is_signed)};
    letter = letter == 'p' ? 'x' : letter == 'd' && !shown.is_signed ? 'u' : letter;
    c_format(format, conversion, "l", letter);
    value = d_type_narrow(&shown, value);

    /* Nearly always short, and then it needs no allocation. */
    int width = MAX(conversion->width, 0), precision = precision_of(conversion);
    if (g_snprintf(digits, sizeof digits, format, width, precision, value) < (int)sizeof digits)
        g_string_append(printer->text, digits);
    else
        g_string_append_printf(printer->text, format, width, precision, value);
}

static void print_padded(const struct d_printer *printer, const struct d_conversion *conversion,
                         const char *bytes, size_t length)
{
    GString *text = printer->text;
    if (conversion->precision > 0)
        length = MIN(length, (size_t)conversion->precision);
    size_t start = text->len, width = MAX(conversion->width, (ssize_t)length);
    g_string_set_size(text, start + width);
    memset(text->str + start, ' ', width);
    memcpy(text->str + start + (conversion->left ? 0 : width - length), bytes, length);
}

static void print_string(const struct d_printer *printer, const struct d_conversion *conversion,
                         const char *text)
{
    g_autofree char *escaped = escape_for_terminal(printer, text);
    text = escaped ? escaped : text;
    print_padded(printer, conversion, text, strlen(text));
}

static void append_escaped(GString *text, const char *bytes, size_t length)
{
    static const char special[] = "\a\b\f\n\r\t\v\"\\", letters[] = "abfnrtv\"\\";
    for (size_t i = 0; i < length; i++) {
        const char *found = bytes[i] ? strchr(special, bytes[i]) : NULL;
        if (found)
            g_string_append_printf(text, "\\%c", letters[found - special]);
        else if (g_ascii_isprint(bytes[i]))
            g_string_append_c(text, bytes[i]);
        else
            g_string_append_printf(text, bytes[i] ? "\\%03o" : "\\%o", bytes[i] & 0xff);
    }
}

static void append_time(GString *text, uint64_t nanoseconds, const char *format)
{
    time_t seconds = nanoseconds / 1000000000;
    struct tm parts;
    char buffer[64];
    g_string_append_len(text, buffer,
                        strftime(buffer, sizeof buffer, format, localtime_r(&seconds, &parts)));
}

/* The conversions that make a text of the value, which is then padded like any string. */
static void print_derived(const struct d_printer *printer, const struct d_conversion *conversion,
                          const struct d_value *value)
{
    g_autoptr(GString) text = g_string_new(NULL);
    char character = value->integer;
    switch (conversion->letter) {
    case 'c':
        g_string_append_c(text, character);
        break;
    case 'C':
        append_escaped(text, &character, 1);
        break;
    case 'S':
        append_escaped(text, value->bytes, strlen(value->bytes));
        break;
    case 'T':
        append_time(text, value->integer, "%a, %d %b %Y %T %Z");
        break;
    case 'Y':
        append_time(text, value->integer, "%Y %b %e %T");
        break;
    default:
        d_append_address(text, printer->origin, value->integer, TYPE_ADDRESS);
    }
    print_padded(printer, conversion, text->str, text->len);
}

void d_print_conversion(const struct d_printer *printer, const struct d_conversion *conversion,
                        const struct d_type *type, const struct d_value *value)
{
    /* A key may be a pointer to char, of which only the address was kept. */
    if (strchr("sS", conversion->letter) && !value->bytes)
        print_derived(printer, &(struct d_conversion){.letter = 'A'}, value);
    else if (type->kind == TYPE_STACK)
        print_stack(printer, value->bytes);
    else if (type->kind == TYPE_FLOAT)
        d_print_fraction(printer, conversion, d_float_of(type, value->integer));
    else if (value->bytes && conversion->letter != 'S')
        print_string(printer, conversion, value->bytes);
    else if (strchr("diouxXp", conversion->letter))
        print_number(printer, conversion, type, value->integer);
    else
        print_derived(printer, conversion, value);
}

void d_print_format(const struct d_printer *printer, const struct d_conversion *format,
                    const struct d_type *const *types, const struct d_value *values,
                    d_print_aggregated *aggregated, void *self)
{
    for (size_t used = 0;; format++) {
        struct d_conversion conversion = *format;
        g_string_append(printer->text, conversion.text);
        if (!conversion.letter)
            return;
        if (conversion.width == FORMAT_FROM_ARGUMENT) {
            int64_t width = (int32_t)values[used++].integer;
            conversion.left |= width < 0;
            conversion.width = MIN(ABS(width), FORMAT_WIDTH_LIMIT);
        }
        if (conversion.precision == FORMAT_FROM_ARGUMENT) {
            int32_t precision = values[used++].integer;
            conversion.precision = CLAMP(precision, FORMAT_NONE, FORMAT_WIDTH_LIMIT);
        }
        if (conversion.aggregation) {
            aggregated(printer, &conversion, self);
        } else {
            d_print_conversion(printer, &conversion, types[used], &values[used]);
            used++;
        }
    }
}
