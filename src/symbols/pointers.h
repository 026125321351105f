/* The addresses that a module's data holds once the loader has relocated it. */
#pragma once

#include "symbols/binary.h"

struct pointer {
    uint64_t place;
    uint64_t value;     /* 0 if it is in another module */
    const char *symbol; /* what the loader looks up for it, or NULL */
};

/*
 * Returns struct pointer, by place, for each import and each value from `start` up to `end`. A
 * program with a fixed address has no relocations to go by, so there any such word counts.
 */
GArray *pointers_read(const struct binary *binary, uint64_t start, uint64_t end);
/* Only those in the global offset table, which in a large program is far quicker. */
GArray *pointers_read_got(const struct binary *binary, uint64_t start, uint64_t end);
const struct pointer *pointers_at(const GArray *pointers, uint64_t place);

/* The functions, as uint64_t, that the loader calls before `main`, or those that it calls after. */
GArray *pointers_initializers(const struct binary *binary, const GArray *pointers);
GArray *pointers_finalizers(const struct binary *binary, const GArray *pointers);
