/* Statically defined probes: the notes that <sys/sdt.h> leaves in a file. */
#pragma once

#include "symbols/symbol_table.h"

struct usdt_note {
    uint64_t address, semaphore;      /* in the file; the second may be 0 */
    const char *provider, *arguments; /* these live as long as the binary */
    char *name;                       /* with each __ as -, the way D spells it */
};

/* Returns an array of struct usdt_note. */
GArray *usdt_read_notes(const struct binary *binary);

/* The function that holds the note, or "" if it has no symbol. The caller frees it. */
char *usdt_function_name(const struct usdt_note *note, const struct symbol_table *symbols);
