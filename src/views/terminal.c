#include "views/terminal.h"

#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define ELLIPSIS "..."

enum {
    WIDEST_TERMINAL = 10000
};

static int find_width(FILE *out)
{
    guint64 width = 0;
    struct winsize size;
    const char *chosen = g_getenv("COLUMNS");
    if (chosen && g_ascii_string_to_unsigned(chosen, 10, 1, WIDEST_TERMINAL, &width, NULL))
        return (int)width;
    return ioctl(fileno(out), TIOCGWINSZ, &size) == 0 ? size.ws_col : 0;
}

struct terminal terminal_of(FILE *out)
{
    const char *no_colour = g_getenv("NO_COLOR");
    bool wanted = !(no_colour && *no_colour) && g_strcmp0(g_getenv("TERM"), "dumb") != 0;
    return (struct terminal){out, find_width(out), wanted && isatty(fileno(out))};
}

static bool is_harmless(gunichar letter)
{
    bool reorders =
        (letter >= 0x2028 && letter <= 0x202e) || (letter >= 0x2066 && letter <= 0x2069);
    return g_unichar_validate(letter) && !g_unichar_iscntrl(letter) && !reorders;
}

static char *escape(const char *text, bool keep_newlines)
{
    GString *escaped = g_string_sized_new(strlen(text));
    while (*text) {
        if (g_ascii_isprint(*text) || (keep_newlines && *text == '\n')) {
            g_string_append_c(escaped, *text++);
        } else if (is_harmless(g_utf8_get_char_validated(text, -1))) {
            const char *next = g_utf8_next_char(text);
            g_string_append_len(escaped, text, next - text);
            text = next;
        } else {
            g_string_append_printf(escaped, "\\x%02x", (unsigned char)*text++);
        }
    }
    return g_string_free(escaped, FALSE);
}

char *terminal_escape(const char *text)
{
    return escape(text, false);
}

void terminal_printf(const struct terminal *terminal, enum terminal_style style, const char *format,
                     ...)
{
    static const char *const codes[] = {
        [TERMINAL_BOLD] = "1",   [TERMINAL_DIM] = "2",     [TERMINAL_RED] = "31",
        [TERMINAL_GREEN] = "32", [TERMINAL_YELLOW] = "33", [TERMINAL_CYAN] = "36",
    };
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);

    g_autofree char *escaped = escape(text, true);
    if (terminal->colour && style != TERMINAL_PLAIN)
        fprintf(terminal->out, "\033[%sm%s\033[0m", codes[style], escaped);
    else
        fputs(escaped, terminal->out);
}

void terminal_wrap(const struct terminal *terminal, enum terminal_style style, int indent,
                   const char *text)
{
    g_autofree char *escaped = terminal_escape(text);
    g_auto(GStrv) words = g_strsplit(escaped, " ", -1);
    g_autoptr(GString) lines = g_string_new(NULL);
    int column = indent;
    for (char **word = words; *word; word++) {
        int width = terminal_width_of(*word);
        if (word != words && terminal->width && column + 1 + width > terminal->width) {
            g_string_append_printf(lines, "\n%*s", indent, "");
            column = indent;
        } else if (word != words) {
            g_string_append_c(lines, ' ');
            column++;
        }
        g_string_append(lines, *word);
        column += width;
    }
    terminal_printf(terminal, style, "%s", lines->str);
    fputc('\n', terminal->out);
}

void terminal_say(FILE *out, enum terminal_style style, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    struct terminal terminal = terminal_of(out);
    terminal_wrap(&terminal, style, 0, text);
}

static int width_at(const char *text)
{
    if ((unsigned char)*text < 0x80)
        return 1;
    gunichar letter = g_utf8_get_char(text);
    return g_unichar_iszerowidth(letter) ? 0 : g_unichar_iswide(letter) ? 2 : 1;
}

int terminal_width_of(const char *escaped)
{
    int width = 0;
    for (; *escaped; escaped = g_utf8_next_char(escaped))
        width += width_at(escaped);
    return width;
}

char *terminal_fit(const char *text, int width)
{
    g_autofree char *escaped = terminal_escape(text);
    if (terminal_width_of(escaped) <= width)
        return g_steal_pointer(&escaped);
    /* Both ends are kept: a qualified name says the most at its end. */
    int room = MAX(width - (int)strlen(ELLIPSIS), 0), used = 0;
    const char *head = escaped, *tail = escaped + strlen(escaped);
    for (; used + width_at(head) <= (room + 1) / 2; head = g_utf8_next_char(head))
        used += width_at(head);
    for (; used + width_at(g_utf8_prev_char(tail)) <= room; tail = g_utf8_prev_char(tail))
        used += width_at(g_utf8_prev_char(tail));
    return g_strdup_printf("%.*s" ELLIPSIS "%s", (int)(head - escaped), escaped, tail);
}
