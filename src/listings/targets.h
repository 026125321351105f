/* What the addresses that a module's code refers to are: their names, and the code around them. */
#pragma once

#include "symbols/lines.h"

typedef struct targets targets_t;

struct targets *targets_new(struct binary *binary);
void targets_free(struct targets *targets);

/* "puts@plt", "stdout@got", "table+0x10", or NULL. The caller frees it. */
char *targets_name(struct targets *targets, uint64_t address);

/* The unbroken code around an address, and whether it is part of a function that lies elsewhere. */
bool targets_piece(struct targets *targets, uint64_t address, struct lines_range *piece,
                   bool *cold);
