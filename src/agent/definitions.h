/* Names that runtime adapters give to functions, and their notes, kept for the recorder. */
#pragma once

#include "segment/adapter.h"

uint32_t definitions_add(const struct definition_request *request);
void definitions_note(const char *text);
void definitions_note_joined(const char *first, const char *second);
void definitions_add_code(uint64_t address, const struct code_line *lines, uint32_t count);
