/*
 * A command is described once, as data: parsing, help, the manual page and shell completion all read
 * it. Each file in commands/ defines `const struct command command_NAME`, NAME being its own.
 */
#pragma once

#include <glib.h>

struct command {
    const char *name;
    int rank;            /* its place in lists */
    const char *summary; /* one line */
    const char *usage;   /* what follows the name */
    const char *description;
    const char *const *examples; /* ends with NULL */
    /* Tables that each end with an empty entry; the list ends with NULL. */
    const GOptionEntry *const *options;
    /* It runs a program: options end at the first operand, and bad usage exits with 125. */
    gboolean runs_program;
    /* `run` gets its arguments unparsed, and `options` is only for help. */
    gboolean parses_itself;
    /* Gets the operands. Returns the exit status; an error that it sets is printed as one line. */
    int (*run)(int argc, char **argv, GError **error);
};
