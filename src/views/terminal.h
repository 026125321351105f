/* Text for a terminal: its width, its colours, and names that cannot act as control sequences. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdio.h>

enum terminal_style {
    TERMINAL_PLAIN,
    TERMINAL_BOLD,
    TERMINAL_DIM,
    TERMINAL_RED,
    TERMINAL_GREEN,
    TERMINAL_YELLOW,
    TERMINAL_CYAN,
};

struct terminal {
    FILE *out;
    int width;   /* $COLUMNS or the terminal's; 0, for no limit, in a file or a pipe */
    bool colour; /* only on a terminal, and without NO_COLOR */
};

struct terminal terminal_of(FILE *out);

/* printf, in a style. Everything but newlines goes through terminal_escape; names that may hold a
 * newline must go through it first. */
void terminal_printf(const struct terminal *terminal, enum terminal_style style, const char *format,
                     ...) G_GNUC_PRINTF(3, 4);
/* Prints a paragraph and a newline, broken at spaces. The cursor is taken to be at `indent`, where
 * later lines begin too. */
void terminal_wrap(const struct terminal *terminal, enum terminal_style style, int indent,
                   const char *text);

/* The same for a paragraph that begins a line, from a format. */
void terminal_say(FILE *out, enum terminal_style style, const char *format, ...)
    G_GNUC_PRINTF(3, 4);

/* Valid UTF-8, with controls, bidirectional overrides and stray bytes as \xNN. To be freed. */
char *terminal_escape(const char *text);
/* How many columns escaped text takes. */
int terminal_width_of(const char *escaped);
/* The text, escaped and cut to `width` columns by "..." in its middle. To be freed. */
char *terminal_fit(const char *text, int width);
