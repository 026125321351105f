/* The steps that build.c runs to fill a listing. */
#pragma once

#include "views/listing/listing.h"

/* Where an instruction came from. */
struct listing_origin {
    uint32_t file, line, inlining;
};

/* Returns a struct listing_origin for each instruction. */
GArray *listing_add_code(struct lister *lister, struct listing *listing,
                         const struct listings_function *kept);
void listing_correct_skid(const struct lister *lister, struct listing *listing);
void listing_add_source(struct lister *lister, struct listing *listing,
                        const struct listings_function *kept, GArray *origins);
void listing_add_remarks(struct lister *lister, struct listing *listing,
                         const struct listings_function *kept);
void listing_add_methods(struct lister *lister, struct listing *listing,
                         const struct listings_function *kept, bool whole_file);
