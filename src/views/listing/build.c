/*
 * Builds a listing in steps. For native code, code.c decodes the instructions and gives them their
 * samples, source.c adds those up by line, and remarks.c attaches what the compiler said. For Ruby,
 * Python and Java, methods.c does it all. This file runs the steps, and writes the notes that tell
 * the reader what is missing or doubtful.
 */
#include "views/listing/build.h"

#include "views/listing/steps.h"
#include "views/units.h"

#define FEW_SAMPLES         30
#define MISSING_FILES_NAMED 2

static void note_samples(struct lister *lister, struct listing *listing)
{
    if (!listing->cpu_ns || listing->samples >= FEW_SAMPLES)
        return;
    if (!listing->samples)
        listing_note(lister, listing,
                     "No sample fell in this function, so its time is on no line.");
    else
        listing_note(lister, listing,
                     lister_printf(lister, "The time is shared out by only %s sample%s.",
                                   units_count(listing->samples).text,
                                   units_plural(listing->samples)));
}

/*
 * A file whose text may not be what was compiled is always named. Only a few missing files are,
 * since one function can have code inlined from most of a library's headers.
 */
static void note_files(struct lister *lister, struct listing *listing)
{
    g_autoptr(GHashTable) missing = g_hash_table_new(NULL, NULL);
    for (unsigned i = 0; i < listing->sections->len; i++) {
        const struct listing_section *section = listing_section_at(listing, i);
        struct listings_file *file = listings_file_at(lister->listings, section->file);
        if (section->trimmed && !file->text)
            continue;
        if (!file->text)
            g_hash_table_add(missing, file);
        if (file->text || g_hash_table_size(missing) <= MISSING_FILES_NAMED)
            listing_note(lister, listing, file->problem);
    }
    int more = (int)g_hash_table_size(missing) - MISSING_FILES_NAMED;
    if (more > 0)
        listing_note(lister, listing,
                     lister_printf(lister, "The text of %d more file%s is missing.", more,
                                   units_plural(more)));
}

static struct listing *build(struct lister *lister, uint32_t index, bool whole_file)
{
    struct listing *listing = listing_new_empty(lister, index);
    const struct listings_function *kept = listings_find_function(lister->listings, index);
    if (!kept) {
        listing_note(lister, listing, "The profile holds no code or source for this function.");
        return listing;
    }
    listing_note(lister, listing, kept->problem);
    if (listing->managed) {
        listing_add_methods(lister, listing, kept, whole_file);
        note_files(lister, listing);
    } else if (kept->parts->len) {
        g_autoptr(GArray) origins = listing_add_code(lister, listing, kept);
        listing_add_source(lister, listing, kept, origins);
        note_files(lister, listing);
        note_samples(lister, listing);
        listing_add_remarks(lister, listing, kept);
    }
    return listing;
}

struct listing *listing_new(struct lister *lister, uint32_t function)
{
    return build(lister, function, false);
}

struct listing *listing_new_whole(struct lister *lister, uint32_t function)
{
    return build(lister, function, true);
}
