/* Translates a script's bytecode to machine code. */
#pragma once

#include "d/compiler/program.h"

/*
 * Returns the machine code for `instructions`, whose schemas are in the program's bytecode, and
 * gives each description its clause's offset in it. It is empty if it would be too large.
 */
GByteArray *d_native_translate(struct d_program *program, const GArray *instructions);
/* A copy that this process can run, or NULL if the system forbids that. It is for munmap(). */
void *d_native_map(const GByteArray *code);
