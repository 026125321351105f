#include "views/listing/listing.h"

static void clear_line(void *item)
{
    g_clear_pointer(&((struct listing_line *)item)->remarks, g_array_unref);
}

static void clear_section(void *item)
{
    g_array_unref(((struct listing_section *)item)->lines);
}

void listing_note(struct lister *lister, struct listing *listing, const char *text)
{
    char *note = (char *)lister_text(lister, text);
    if (note && !g_ptr_array_find(listing->notes, note, NULL))
        g_ptr_array_add(listing->notes, note);
}

struct listing_section *listing_add_section(struct listing *listing, uint32_t file,
                                            const char *inlined)
{
    struct listing_section section = {
        .file = file,
        .inlined = inlined,
        .lines = g_array_new(FALSE, FALSE, sizeof(struct listing_line)),
    };
    g_array_set_clear_func(section.lines, clear_line);
    g_array_append_val(listing->sections, section);
    return listing_section_at(listing, listing->sections->len - 1);
}

struct listing_line listing_blank_line(struct lister *lister, uint32_t file, uint32_t number)
{
    return (struct listing_line){
        .number = number,
        .text = lister_line(lister, file, number),
        .samples = PROFILE_UNKNOWN,
        .cpu_ns = PROFILE_UNKNOWN,
        .self_cpu_ns = PROFILE_UNKNOWN,
        .executed = PROFILE_UNKNOWN,
        .instructions = PROFILE_UNKNOWN,
        .function = PROFILE_NONE,
    };
}

struct listing *listing_new_empty(const struct lister *lister, uint32_t index)
{
    const struct profile_function *function = profile_function_at(lister->profile, index);
    const struct lister_function *totals = &lister->functions[index];
    struct listing *listing = g_new(struct listing, 1);
    *listing = (struct listing){
        .function = index,
        .managed = !profile_module_at(lister->profile, function->module)->native,
        .calls = totals->calls,
        .cpu_ns = totals->cpu_ns,
        .samples = totals->samples,
        .executed = function->instructions,
        .taken = PROFILE_UNKNOWN,
        .not_taken = PROFILE_UNKNOWN,
        .unplaced_cpu_ns = totals->cpu_ns,
        .notes = g_ptr_array_new(),
        .mix = g_array_new(FALSE, FALSE, sizeof(struct listing_mix)),
        .instructions = g_array_new(FALSE, FALSE, sizeof(struct listing_instruction)),
        .sections = g_array_new(FALSE, FALSE, sizeof(struct listing_section)),
    };
    g_array_set_clear_func(listing->sections, clear_section);
    return listing;
}

void listing_free(struct listing *listing)
{
    g_ptr_array_unref(listing->notes);
    g_array_unref(listing->mix);
    g_array_unref(listing->instructions);
    g_array_unref(listing->sections);
    g_free(listing);
}
