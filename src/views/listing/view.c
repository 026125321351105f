/* Chooses the functions that `source` and `disasm` list, and lists them. */
#include "views/listing/build.h"
#include "views/listing/print.h"
#include "views/units.h"

/* What text shows when no function is asked for: the costliest, down to a share of the first. */
#define USUAL_FUNCTIONS 5
#define MIN_SHARE       100

struct choice {
    uint32_t function;
    int64_t cpu_ns, instructions;
};

static int costliest_first(const void *left, const void *right)
{
    const struct choice *a = left, *b = right;
    if (a->cpu_ns != b->cpu_ns)
        return a->cpu_ns > b->cpu_ns ? -1 : 1;
    return (a->instructions < b->instructions) - (a->instructions > b->instructions);
}

static bool has_listing(const struct profile *profile, uint32_t function, enum listing_form form)
{
    const struct listings_function *kept = listings_find_function(profile->listings, function);
    bool native =
        profile_module_at(profile, profile_function_at(profile, function)->module)->native;
    /* A native function with nothing to show is listed all the same, to say why. */
    return kept && (native || (form == LISTING_SOURCE && kept->file != PROFILE_NONE));
}

static GArray *choose(const struct view *view, const struct listing_printer *printer)
{
    GArray *choices = g_array_new(FALSE, FALSE, sizeof(struct choice));
    for (uint32_t i = 0; i < view->profile->functions->len; i++) {
        const struct profile_function *function = profile_function_at(view->profile, i);
        struct choice choice = {i, lister_cpu_ns(printer->lister, i), function->instructions};
        if (view->kept && !view->kept[i])
            continue;
        if (view->functions ? view->functions[i] : has_listing(view->profile, i, printer->form))
            g_array_append_val(choices, choice);
    }
    g_array_sort(choices, costliest_first);
    return choices;
}

static unsigned usual_count(const struct view *view, const GArray *choices)
{
    if (view->functions)
        return choices->len;
    const struct choice *all = (void *)choices->data;
    unsigned count = 0;
    while (count < MIN(choices->len, USUAL_FUNCTIONS) &&
           all[count].cpu_ns >= all[0].cpu_ns / MIN_SHARE)
        count++;
    return count;
}

/* A managed listing shows the methods within it too, which then need none of their own. */
static void note_methods(GHashTable *listed, const struct listing *listing)
{
    if (!listing->managed || !listing->sections->len)
        return;
    const struct listing_section *section = listing_section_at(listing, 0);
    for (unsigned i = 0; i < section->lines->len; i++)
        g_hash_table_add(listed, GUINT_TO_POINTER(listing_line_at(section, i)->function));
}

/* CSV and JSON have no place for notes. */
static void warn(const struct listing *listing, GHashTable *said)
{
    struct terminal errors = terminal_of(stderr);
    for (unsigned i = 0; i < listing->notes->len; i++)
        if (g_hash_table_add(said, listing->notes->pdata[i]))
            terminal_printf(&errors, TERMINAL_PLAIN, "calltime: %s\n",
                            (const char *)listing->notes->pdata[i]);
}

void listing_view(const struct view *view, enum listing_form form, bool full)
{
    g_autoptr(lister_t) lister = lister_new(view->profile);
    struct listing_printer printer = {terminal_of(view->out), view->profile, lister, form, full};
    g_autoptr(GArray) choices = choose(view, &printer);
    unsigned count = MIN(view_limit(view, usual_count(view, choices)), choices->len);
    struct table *table =
        view->format == TABLE_TEXT ? NULL : listing_table_new(&printer, view->format);
    g_autoptr(GHashTable) listed = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) said = g_hash_table_new(NULL, NULL);

    for (unsigned i = 0; i < count; i++) {
        uint32_t function = g_array_index(choices, struct choice, i).function;
        if (g_hash_table_contains(listed, GUINT_TO_POINTER(function)))
            continue;
        g_autoptr(listing_t) listing =
            full ? listing_new_whole(lister, function) : listing_new(lister, function);
        note_methods(listed, listing);
        if (table) {
            listing_table_add(table, &printer, listing);
            warn(listing, said);
        } else {
            fputs(i ? "\n\n" : "", view->out);
            listing_print(&printer, listing);
        }
    }
    if (table)
        table_finish(table);
    else if (!choices->len)
        fprintf(view->out, "The profile holds no %s.\n",
                form == LISTING_SOURCE ? "source" : "machine code");
    else if (count < choices->len)
        terminal_printf(&printer.terminal, TERMINAL_DIM,
                        "\n%s more function%s; choose with --function GLOB or --top N.\n",
                        units_count(choices->len - count).text, units_plural(choices->len - count));
}
