#include "d/compiler/format.h"

#include <string.h>

#include "d/compiler/options.h"

static int parse_number(const char **cursor)
{
    if (**cursor == '*') {
        ++*cursor;
        return FORMAT_FROM_ARGUMENT;
    }
    if (!g_ascii_isdigit(**cursor))
        return FORMAT_NONE;
    uint64_t number = g_ascii_strtoull(*cursor, (char **)cursor, 10);
    return MIN(number, FORMAT_WIDTH_LIMIT + 1);
}

/* Flags, width and precision may come in any order, since `@` may follow the width. */
static const char *parse_modifiers(const char *at, struct d_conversion *conversion)
{
    for (;; at++) {
        if (*at == '.') {
            at++;
            conversion->precision = parse_number(&at);
            if (conversion->precision == FORMAT_NONE)
                conversion->precision = 0;
            at--;
        } else if (*at == '*' || (*at >= '1' && *at <= '9')) {
            conversion->width = parse_number(&at);
            at--;
        } else if (*at == '?') {
            conversion->width = 2 * sizeof(void *);
        } else if (*at == 'h') {
            conversion->size = conversion->size ? 1 : 2;
        } else if (*at && strchr("-0#+ '@lLjzt", *at)) {
            conversion->left |= *at == '-';
            conversion->zeros |= *at == '0';
            conversion->alternate |= *at == '#';
            conversion->plus |= *at == '+';
            conversion->space |= *at == ' ';

            conversion->aggregation |= *at == '@';
        } else {
            return at;
        }
    }
}

static const char *conversion_fault(const struct d_conversion *conversion)
{
    if (!conversion->letter)
        return "name expected before end of format string";
    if (conversion->letter == '%')
        return "cannot be combined with other format flags: %%";
    if (!strchr("aAcCdeEfgGikopsSTuxXY", conversion->letter))
        return "is undefined";
    if (MAX(conversion->width, conversion->precision) > FORMAT_WIDTH_LIMIT)
        return "has a width or precision above 65536";
    return NULL;
}

const struct d_conversion *d_format_parse(d_arena *arena, const char *format, GError **error)
{
    g_autoptr(GArray) conversions = g_array_new(false, false, sizeof(struct d_conversion));
    g_autoptr(GString) text = g_string_new(NULL);

    for (const char *at = format;; at++) {
        if (*at && (*at != '%' || at[1] == '%')) {
            g_string_append_c(text, *at);
            at += *at == '%';
            continue;
        }
        struct d_conversion conversion = {.text = d_keep(arena, g_strdup(text->str)),
                                          .width = FORMAT_NONE,
                                          .precision = FORMAT_NONE};
        g_string_truncate(text, 0);
        if (!*at) {
            g_array_append_val(conversions, conversion);
            return d_keep(arena, g_array_steal(conversions, NULL));
        }
        at = parse_modifiers(at + 1, &conversion);
        conversion.letter = *at;
        const char *fault = conversion_fault(&conversion);
        if (fault) {
            g_set_error(error, D_ERROR, 0, "format conversion #%u %s", conversions->len + 1, fault);
            return NULL;
        }
        g_array_append_val(conversions, conversion);
    }
}

const char *d_format_mismatch(char letter, const struct d_type *type)
{
    if (strchr("sS", letter))
        return d_is_text(type) ? NULL : "char [] or string (or use stringof)";
    if (strchr("eEfgG", letter))
        return type->kind == TYPE_FLOAT ? NULL : "float or double";
    if (letter == 'k')
        return type->kind == TYPE_STACK ? NULL : "stack";
    if (strchr("aA", letter) && d_is_symbolic(type) && type->kind != TYPE_STACK)
        return NULL;
    if (strchr("aApxX", letter))
        return d_is_scalar(type) ? NULL : "pointer or integer";
    return d_is_integer(type) ? NULL : "char, short, int, long, or long long";
}
