/* Sentences for the user about what was not measured, each kept once. */
#pragma once

#include <glib.h>

struct notes *notes_new(void);
void notes_free(struct notes *notes);
G_GNUC_PRINTF(2, 3) void notes_add(struct notes *notes, const char *format, ...);
const GPtrArray *notes_list(const struct notes *notes);
