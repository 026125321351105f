/* Each function's source and disassembly. web/script/details.js gives their types. */
#pragma once

#include "views/html/json.h"

typedef struct html_listings html_listings_t;

/* A source file goes to `out`, as a block of its own, when a listing first refers to it. */
struct html_listings *html_listings_new(const struct profile *profile, FILE *out);
void html_listings_free(struct html_listings *listings);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(html_listings_t, html_listings_free)

json_t *html_listing_of(struct html_listings *listings, uint32_t function);
