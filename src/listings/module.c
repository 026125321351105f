/*
 * A function's code is kept as parts: the range that starts at its entry, then any ranges that the
 * compiler moved away as cold. Each part gets the rows of the line table that cover it, and each
 * address that the code refers to gets a name, so that a view needs neither the file nor its DWARF.
 */
#include "listings/module.h"

#include "listings/source.h"
#include "profile/command_line.h"

G_STATIC_ASSERT(LINES_NOT_INLINED == PROFILE_NONE);

#define UNKNOWN_CODE_SIZE 16 /* what is kept at a measured address that no table describes */

struct module {
    const struct profile *profile;
    const struct listing_options *options;
    uint32_t index;
    struct module_file *file;
    int64_t built_unix_ns;
    struct listings *listings;
    GHashTable *indexes;   /* in the listings, by the address of a lines_file or lines_unit */
    GHashTable *producers; /* -> the same, masked */
    GArray *references;    /* of the function at hand */
    uint64_t bare_code_bytes;
};

static uint32_t file_index(struct module *module, const struct lines_file *file)
{
    void *index;
    if (!file)
        return PROFILE_NONE;
    if (!g_hash_table_lookup_extended(module->indexes, file, NULL, &index)) {
        struct listings_file added = {
            .path = file->path, .md5 = file->md5, .built_unix_ns = module->built_unix_ns};
        index = GUINT_TO_POINTER(listings_add_file(module->listings, added));
        g_hash_table_insert(module->indexes, (void *)file, index);
    }
    return GPOINTER_TO_UINT(index);
}

/* The compiler may have recorded a definition such as -DAPI_KEY=value. Looking for those is slow,
 * and most units were built alike. */
static const char *masked_producer(struct module *module, const char *producer)
{
    char *masked = g_hash_table_lookup(module->producers, producer);
    if (!masked)
        g_hash_table_insert(module->producers, (char *)producer,
                            masked = command_line_masked_text(producer));
    return masked;
}

static uint32_t unit_index(struct module *module, const struct lines_unit *unit)
{
    void *index;
    if (!g_hash_table_lookup_extended(module->indexes, unit, NULL, &index)) {
        struct listings_unit added = {.module = module->index,
                                      .name = unit->name,
                                      .directory = unit->directory,
                                      .producer = masked_producer(module, unit->producer),
                                      .built_unix_ns = module->built_unix_ns};
        index = GUINT_TO_POINTER(listings_add_unit(module->listings, added));
        g_hash_table_insert(module->indexes, (void *)unit, index);
    }
    return GPOINTER_TO_UINT(index);
}

static struct lines_range range_of(const struct listings_part *part)
{
    return (struct lines_range){part->address, part->address + g_bytes_get_size(part->bytes)};
}

static bool holds(const struct listings_function *kept, uint64_t address)
{
    for (unsigned i = 0; i < kept->parts->len; i++) {
        struct lines_range range = range_of(listings_part_at(kept, i));
        if (range.start <= address && address < range.end)
            return true;
    }
    return false;
}

/* Keeps as much of a range, from its start, as no other part has. */
static void add_part(struct module *module, struct listings_function *kept,
                     struct lines_range range)
{
    for (unsigned i = 0; i < kept->parts->len; i++) {
        struct lines_range other = range_of(listings_part_at(kept, i));
        if (other.start <= range.start && range.start < other.end)
            range.start = other.end;
        else if (range.start < other.start)
            range.end = MIN(range.end, other.start);
    }
    size_t size = range.end - range.start;
    const uint8_t *bytes = binary_bytes(module->file->binary, range.start, size);
    if (range.start >= range.end || !bytes)
        return;
    listings_add_part(kept, range.start, g_bytes_new(bytes, size));
    module_file_references(module->file, range, module->references);
}

/*
 * DWARF lists a function's ranges. Without it, a cold part is found through the jumps that lead to
 * it, or through a sample or a count that was taken in it.
 */
static void add_parts(struct module *module, const struct listings_job *job,
                      struct listings_function *kept, const struct lines_function *described)
{
    const struct profile_function *function = profile_function_at(module->profile, job->function);
    struct lines_range piece = {function->address, function->address + function->size};
    bool cold, has_ranges = described && described->ranges->len;
    add_part(module, kept, piece);
    for (unsigned i = 0; has_ranges && i < described->ranges->len; i++) {
        piece = g_array_index(described->ranges, struct lines_range, i);
        if (function->address < piece.start || piece.end <= function->address)
            add_part(module, kept, piece);
    }
    for (unsigned i = 0; !has_ranges && i < module->references->len; i++) {
        struct module_reference reference =
            g_array_index(module->references, struct module_reference, i);
        if (reference.is_jump && reference.target->cold.end &&
            !holds(kept, reference.target->address))
            add_part(module, kept, reference.target->cold);
    }
    for (uint32_t i = 0; i < job->instruction_count; i++) {
        uint64_t address =
            profile_instruction_at(module->profile, job->first_instruction + i)->address;
        if (holds(kept, address))
            continue;
        if (!targets_piece(module->file->targets, address, &piece, &cold))
            piece = (struct lines_range){address, address + UNKNOWN_CODE_SIZE};
        add_part(module, kept, piece);
    }
}

static void add_targets(struct module *module, const struct listings_function *kept)
{
    for (unsigned i = 0; i < module->references->len; i++) {
        struct module_target *target =
            g_array_index(module->references, struct module_reference, i).target;
        if (!target->name || target->listed_in == module->file->readings ||
            holds(kept, target->address))
            continue;
        target->listed_in = module->file->readings;
        listings_add_target(module->listings,
                            (struct listings_target){module->index, target->address, target->name});
    }
}

static void add_lines(struct module *module, struct listings_function *kept,
                      const struct lines_function *described)
{
    kept->unit = unit_index(module, described->unit);
    kept->file = file_index(module, described->file);
    kept->line = described->line;
    kept->symbol = listings_intern(module->listings, described->symbol);
    for (unsigned i = 0; i < described->inlinings->len; i++) {
        struct lines_inlining from = g_array_index(described->inlinings, struct lines_inlining, i);
        struct listings_inlining inlining = {from.parent,
                                             listings_add_name(module->listings, from.name),
                                             file_index(module, from.call_file), from.call_line};
        g_array_append_val(kept->inlinings, inlining);
        g_array_append_val(kept->entries, from.entry);
    }
    for (unsigned i = 0; i < kept->parts->len; i++) {
        struct listings_part *part = listings_part_at(kept, i);
        g_autoptr(GArray) rows = lines_rows(module->file->lines, described, range_of(part));
        for (unsigned j = 0; j < rows->len; j++) {
            struct lines_row from = g_array_index(rows, struct lines_row, j);
            struct listings_row row = {from.address - part->address, file_index(module, from.file),
                                       from.line, from.inlining};
            g_array_append_val(part->rows, row);
            if (kept->file == PROFILE_NONE) {
                kept->file = row.file;
                kept->line = row.line;
            }
        }
    }
}

/*
 * Every program runs a few hundred functions of the system's libraries, too briefly for a sample.
 * Their lines would have no figures and no text, and take a third of a short recording to read.
 */
static bool needs_lines(const struct module *module, const struct listings_job *job)
{
    return !module->file->packaged || job->instruction_count || module->options->source_maps;
}

static bool is_past_bare_code_limit(struct module *module, const struct listings_job *job)
{
    if (job->instruction_count || module->file->lines || !needs_lines(module, job))
        return false;
    module->bare_code_bytes += profile_function_at(module->profile, job->function)->size;
    return module->bare_code_bytes > MODULE_FILE_MAX_BARE_BYTES;
}

static void add_function(struct module *module, const struct listings_job *job)
{
    struct listings_function *kept = listings_add_function(module->listings, job->function);
    if (module->file->binary) {
        uint64_t address = profile_function_at(module->profile, job->function)->address;
        g_autoptr(lines_function_t) described =
            needs_lines(module, job) ? module_file_describe(module->file, address) : NULL;
        if (is_past_bare_code_limit(module, job)) {
            kept->problem =
                "Its code was not kept, as no sample fell in it; --instructions keeps it.";
            return;
        }
        g_array_set_size(module->references, 0);
        add_parts(module, job, kept, described);
        add_targets(module, kept);
        if (described)
            add_lines(module, kept, described);
    }
    if (!needs_lines(module, job))
        kept->problem =
            "Source lines were not read for this system function, in which no sample fell; "
            "a recording with --instructions or --source-map has them.";
    else if (kept->file == PROFILE_NONE)
        kept->problem = listings_intern(module->listings, module->file->problem);
}

struct listings *listings_module_read(const struct profile *profile,
                                      const struct listing_options *options, uint32_t index,
                                      struct module_file *file, const GArray *jobs)
{
    struct module module = {
        .profile = profile,
        .options = options,
        .index = index,
        .file = file,
        .built_unix_ns = listings_source_written(&file->status),
        .listings = listings_new(),
        .indexes = g_hash_table_new(NULL, NULL),
        .producers = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free),
        .references = g_array_new(FALSE, FALSE, sizeof(struct module_reference)),
    };
    file->readings++;
    for (unsigned i = 0; i < jobs->len; i++)
        add_function(&module, &g_array_index(jobs, struct listings_job, i));
    g_hash_table_unref(module.indexes);
    g_hash_table_unref(module.producers);
    g_array_unref(module.references);
    listings_sort_targets(module.listings);
    return module.listings;
}
