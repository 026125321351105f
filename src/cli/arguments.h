/* Parses a command's arguments. */
#pragma once

#include "cli/command.h"

#include <stdbool.h>

struct arguments {
    GPtrArray *operands; /* borrowed from argv, then NULL */
    bool wants_help;     /* if so, nothing else was parsed */
};

/* Sets the variables of the command's options. `argv` ends with NULL. The caller frees `operands`.
 */
bool arguments_parse(const struct command *command, char **argv, struct arguments *arguments,
                     GError **error);
