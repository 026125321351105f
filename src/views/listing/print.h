/* Listings for a terminal, and as rows of CSV or JSON. */
#pragma once

#include "views/listing/listing.h"
#include "views/view.h"

enum listing_form {
    LISTING_SOURCE,
    LISTING_DISASSEMBLY,
};

/* What the commands `source` and `disasm` print. */
void listing_view(const struct view *view, enum listing_form form, bool full);

struct listing_printer {
    struct terminal terminal;
    const struct profile *profile;
    struct lister *lister;
    enum listing_form form;
    bool full;
};

void listing_print(const struct listing_printer *printer, const struct listing *listing);

/* A table has a row for each line or instruction, trimmed or not. */
struct table *listing_table_new(const struct listing_printer *printer, enum table_format format);
void listing_table_add(struct table *table, const struct listing_printer *printer,
                       const struct listing *listing);
