/* What the files that build a listing share. Those that draw one need only listing.h. */
#pragma once

#include "views/listing/listing.h"

/* What is known of one function, by one pass over the profile. */
struct lister_function {
    int64_t calls, cpu_ns, samples;
    uint32_t first_instruction, instruction_count;
};

struct lister {
    const struct profile *profile;
    const struct listings *listings;
    struct listings *no_listings; /* stands in for those of a profile that has none */
    struct lister_function *functions;
    GArray *entries;      /* native functions, by module, then address */
    GHashTable *by_name;  /* native functions, PROFILE_NONE where two have one name */
    GPtrArray **lines;    /* of each file, once they are asked for */
    GArray **definitions; /* for each file, the managed functions in it, or NULL */
    GStringChunk *strings;
};

/* A copy that is safe to show, and lasts as long as the lister. NULL stays NULL. */
const char *lister_text(struct lister *lister, const char *text);
const char *lister_printf(struct lister *lister, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* The native function whose entry part holds an address, or PROFILE_NONE. */
uint32_t lister_function_at(const struct lister *lister, uint32_t module, uint64_t address);
uint32_t lister_function_named(const struct lister *lister, const char *name);

/* Whether a weight is at least half of the greatest in its listing. */
static inline bool listing_is_hot(int64_t weight, int64_t greatest)
{
    return weight > 0 && weight >= greatest - weight;
}

/* Adds a sentence to the notes, once. NULL adds nothing. */
void listing_note(struct lister *lister, struct listing *listing, const char *text);
struct listing_section *listing_add_section(struct listing *listing, uint32_t file,
                                            const char *inlined);
/* A line that has its text and nothing measured. */
struct listing_line listing_blank_line(struct lister *lister, uint32_t file, uint32_t number);

/* Where an instruction came from. */
struct listing_origin {
    uint32_t file, line, inlining;
};

/* The steps of listing_new. The first gives a struct listing_origin for each instruction. */
GArray *listing_add_code(struct lister *lister, struct listing *listing,
                         const struct listings_function *kept);
void listing_add_source(struct lister *lister, struct listing *listing,
                        const struct listings_function *kept, GArray *origins);
void listing_add_remarks(struct lister *lister, struct listing *listing,
                         const struct listings_function *kept);
void listing_add_methods(struct lister *lister, struct listing *listing,
                         const struct listings_function *kept, bool whole_file);
