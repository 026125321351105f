/* Reads a script as editors save it, and runs it through the C preprocessor if asked. */
#pragma once

#include "d/compiler/program.h"

/*
 * `cpp_options` ends with NULL, and is NULL for no preprocessing. Sets source->text, which the
 * caller frees. The path "-" is standard input.
 */
bool d_source_load(struct d_source *source, char **cpp_options, GError **error);
