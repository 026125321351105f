/* A listing's instructions: their text and targets, their share of the time, and their counts. */
#include <inttypes.h>
#include <stdio.h>

#include "patch/disassemble.h"
#include "profile/metrics.h"
#include "views/listing/steps.h"

#define CONTEXT       2 /* instructions that a trimmed listing keeps around one that matters */
#define SHORTEST_CUT  4 /* fewer are not worth a line that says so */
#define DEEPEST_CHAIN 4 /* inlined functions that are named beside an instruction */

/* The functions that some code was inlined from, with whole names and with short ones. */
struct chain {
    const char *whole, *brief;
};

struct decoder {
    struct lister *lister;
    struct listing *listing;
    const struct profile_function *function;
    const struct listings_function *kept;
    struct chain *chains; /* for each inlining, once it is asked for */
    GArray *origins;
};

static const char *join_chain(struct decoder *decoder, uint32_t inlining, bool brief)
{
    g_autoptr(GString) chain = g_string_new(NULL);
    unsigned depth = 0;
    for (uint32_t at = inlining; at != PROFILE_NONE; depth++) {
        const struct listings_inlining *link = listings_inlining_at(decoder->kept, at);
        const char *name = decoder->lister->listings->names->pdata[link->name];
        at = link->parent;
        /* A long chain loses its middle. Its start says what the code is, and its end says which
         * of the function's own calls brought the code in. */
        unsigned named_first = brief ? 1 : DEEPEST_CHAIN - 1;
        if (depth < named_first || at == PROFILE_NONE)
            g_string_append_printf(chain, "%s%s", depth ? " < " : "",
                                   brief ? lister_short_name(decoder->lister, name) : name);
        else if (depth == named_first)
            g_string_append(chain, " < ...");
    }
    return lister_text(decoder->lister, chain->str);
}

static struct chain chain_of(struct decoder *decoder, uint32_t inlining)
{
    if (inlining == PROFILE_NONE)
        return (struct chain){0};
    if (!decoder->chains[inlining].whole)
        decoder->chains[inlining] = (struct chain){join_chain(decoder, inlining, false),
                                                   join_chain(decoder, inlining, true)};
    return decoder->chains[inlining];
}

/* `suffix` is what follows a symbol's name: ".cold" or "@plt". */
static void set_target_name(struct lister *lister, struct listing_instruction *instruction,
                            const char *name, const char *suffix, uint64_t offset)
{
    char after[24] = "";
    if (offset)
        snprintf(after, sizeof after, "+0x%" PRIx64, offset);
    instruction->target_name = lister_printf(lister, "%s%s%s", name, suffix, after);
    instruction->target_brief =
        lister_printf(lister, "%s%s%s", lister_short_name(lister, name), suffix, after);
}

static bool name_own_target(struct decoder *decoder, struct listing_instruction *instruction)
{
    for (unsigned i = 0; i < decoder->kept->parts->len; i++) {
        const struct listings_part *part = listings_part_at(decoder->kept, i);
        uint64_t offset = instruction->target - part->address;
        if (offset >= g_bytes_get_size(part->bytes))
            continue;
        instruction->target_function = decoder->listing->function;
        set_target_name(decoder->lister, instruction, decoder->function->name, i ? ".cold" : "",
                        offset);
        return true;
    }
    return false;
}

static void name_target(struct decoder *decoder, struct listing_instruction *instruction)
{
    struct lister *lister = decoder->lister;
    uint32_t module = decoder->function->module;
    if (!instruction->target || name_own_target(decoder, instruction))
        return;
    instruction->target_function = lister_function_at(lister, module, instruction->target);
    if (instruction->target_function != PROFILE_NONE) {
        const struct profile_function *function =
            profile_function_at(lister->profile, instruction->target_function);
        set_target_name(lister, instruction, function->name, "",
                        instruction->target - function->address);
        return;
    }
    const char *name = listings_target_name(lister->listings, module, instruction->target);
    if (!name)
        return;
    bool imported = g_str_has_suffix(name, "@plt") || g_str_has_suffix(name, "@got");
    const char *suffix = imported ? strrchr(name, '@') : g_strrstr(name, "+0x") ?: strchr(name, '\0');
    g_autofree char *symbol = g_strndup(name, suffix - name);
    set_target_name(lister, instruction, symbol, suffix, 0);
    if (imported)
        instruction->target_function = lister_import(lister, module, symbol);
}

static bool same_origin(const struct listing_instruction *a, const struct listing_instruction *b)
{
    return a->file == b->file && a->line == b->line && a->inlined == b->inlined &&
           a->call_file == b->call_file && a->call_line == b->call_line;
}

static void add_instruction(struct decoder *decoder, struct listing_instruction instruction,
                            struct listing_origin origin)
{
    GArray *all = decoder->listing->instructions;
    instruction.file = origin.file;
    instruction.line = origin.line;
    struct chain chain = chain_of(decoder, origin.inlining);
    instruction.inlined = chain.whole;
    instruction.inlined_brief = chain.brief;
    instruction.call_file = PROFILE_NONE;
    for (uint32_t at = origin.inlining; at != PROFILE_NONE;) {
        const struct listings_inlining *link = listings_inlining_at(decoder->kept, at);
        instruction.call_file = link->call_file;
        instruction.call_line = link->call_line;
        at = link->parent;
    }
    instruction.starts_line =
        !all->len || instruction.starts_part ||
        !same_origin(&instruction, listing_instruction_at(decoder->listing, all->len - 1));
    name_target(decoder, &instruction);
    g_array_append_val(all, instruction);
    g_array_append_val(decoder->origins, origin);
}

static void decode_part(struct decoder *decoder, const struct listings_part *part, bool cold)
{
    size_t size;
    const uint8_t *bytes = g_bytes_get_data(part->bytes, &size);
    struct listing_origin origin = {PROFILE_NONE, 0, PROFILE_NONE};
    struct disassembly decoded;
    for (size_t at = 0, row = 0; at < size; at += decoded.size) {
        for (; row < part->rows->len && listings_row_at(part, row)->offset <= at; row++) {
            const struct listings_row *next = listings_row_at(part, row);
            origin = (struct listing_origin){next->file, next->line, next->inlining};
        }
        disassemble(bytes + at, size - at, part->address + at, &decoded);
        struct listing_instruction instruction = {
            .address = part->address + at,
            .size = decoded.size,
            .bytes = bytes + at,
            .text = g_string_chunk_insert_const(decoder->lister->strings, decoded.text),
            .kind = decoded.kind,
            .traits = decoded.traits,
            .jumps_to = PROFILE_NONE,
            .target = decoded.target,
            .target_function = PROFILE_NONE,
            .executed = PROFILE_UNKNOWN,
            .taken = PROFILE_UNKNOWN,
            .not_taken = PROFILE_UNKNOWN,
            .starts_part = cold && at == 0,
        };
        add_instruction(decoder, instruction, origin);
    }
}

static void link_jumps(struct listing *listing)
{
    g_autoptr(GHashTable) indexes = g_hash_table_new(g_int64_hash, g_int64_equal);
    for (unsigned i = 0; i < listing->instructions->len; i++)
        g_hash_table_insert(indexes, &listing_instruction_at(listing, i)->address,
                            GUINT_TO_POINTER(i));
    for (unsigned i = 0; i < listing->instructions->len; i++) {
        struct listing_instruction *instruction = listing_instruction_at(listing, i);
        void *index;
        if (instruction->traits & DISASSEMBLY_JUMPS &&
            g_hash_table_lookup_extended(indexes, &instruction->target, NULL, &index))
            instruction->jumps_to = GPOINTER_TO_UINT(index);
    }
}

/* The first of a function's measurements that is at or past an address. */
static uint32_t first_measured(const struct lister *lister, const struct lister_function *function,
                               uint64_t address)
{
    uint32_t low = function->first_instruction, high = low + function->instruction_count;
    while (low < high) {
        uint32_t middle = low + (high - low) / 2;
        if (profile_instruction_at(lister->profile, middle)->address < address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* A jump may land inside an instruction, so every measurement within its bytes counts for it. */
static void measure(const struct lister *lister, const struct lister_function *function,
                    struct listing_instruction *instruction)
{
    uint32_t end = function->first_instruction + function->instruction_count;
    for (uint32_t i = first_measured(lister, function, instruction->address); i < end; i++) {
        const struct profile_instruction *measured = profile_instruction_at(lister->profile, i);
        if (measured->address - instruction->address >= instruction->size)
            break;
        instruction->samples += MAX(measured->samples, 0);
        instruction->executed = metrics_add_known(instruction->executed, measured->executed);
        instruction->taken = metrics_add_known(instruction->taken, measured->taken);
    }
}

/* Rounding is done on the running sum, so that the shares add up to the whole. */
static void share_time(struct listing *listing)
{
    int64_t samples = 0, shared = 0;
    for (unsigned i = 0; i < listing->instructions->len; i++) {
        struct listing_instruction *instruction = listing_instruction_at(listing, i);
        if (!listing->samples) {
            instruction->cpu_ns = listing->cpu_ns ? PROFILE_UNKNOWN : 0;
            continue;
        }
        samples += instruction->samples;
        instruction->cpu_ns = (__int128)listing->cpu_ns * samples / listing->samples - shared;
        shared += instruction->cpu_ns;
    }
}

static void add_to_mix(GArray *mix, const char *kind, int64_t executed)
{
    for (unsigned i = 0; i < mix->len; i++) {
        struct listing_mix *share = &g_array_index(mix, struct listing_mix, i);
        if (g_str_equal(share->kind, kind)) {
            share->executed += executed;
            return;
        }
    }
    struct listing_mix share = {kind, executed};
    g_array_append_val(mix, share);
}

static int compare_mix(const void *left, const void *right)
{
    const struct listing_mix *a = left, *b = right;
    return (a->executed < b->executed) - (a->executed > b->executed);
}

/* In a function that was counted, an instruction without a count never ran. */
static void total_counts(struct listing *listing)
{
    bool counted = false;
    for (unsigned i = 0; i < listing->instructions->len; i++)
        counted |= listing_instruction_at(listing, i)->executed >= 0;
    if (!counted)
        return;
    listing->executed = listing->taken = listing->not_taken = 0;
    for (unsigned i = 0; i < listing->instructions->len; i++) {
        struct listing_instruction *instruction = listing_instruction_at(listing, i);
        instruction->executed = MAX(instruction->executed, 0);
        if (!instruction->executed && g_str_equal(instruction->kind, "branch"))
            instruction->taken = 0;
        if (instruction->taken >= 0) {
            instruction->not_taken = instruction->executed - instruction->taken;
            listing->taken += instruction->taken;
            listing->not_taken += instruction->not_taken;
        }
        listing->executed += instruction->executed;
        if (instruction->executed)
            add_to_mix(listing->mix, instruction->kind, instruction->executed);
    }
    g_array_sort(listing->mix, compare_mix);
}

static void mark_hot(struct listing *listing)
{
    int64_t most = 0;
    for (unsigned i = 0; i < listing->instructions->len; i++)
        most = MAX(most, listing_instruction_at(listing, i)->samples);
    for (unsigned i = 0; i < listing->instructions->len; i++) {
        struct listing_instruction *instruction = listing_instruction_at(listing, i);
        instruction->hot = listing_is_hot(instruction->samples, most);
    }
}

/* Cuts the middle out of each long run of instructions that have no time and never ran. */
static void trim(struct listing *listing)
{
    unsigned count = listing->instructions->len;
    for (unsigned start = 0, end = 0; start < count; start = ++end) {
        while (end < count && !listing_instruction_at(listing, end)->samples &&
               listing_instruction_at(listing, end)->executed <= 0)
            end++;
        int from = start ? start + CONTEXT : 0, to = end < count ? (int)end - CONTEXT : (int)count;
        /* With nothing measured, there is nothing to trim the listing to. */
        if (to - from < SHORTEST_CUT || end - start == count)
            continue;
        while (from < to)
            listing_instruction_at(listing, from++)->trimmed = true;
    }
}

GArray *listing_add_code(struct lister *lister, struct listing *listing,
                         const struct listings_function *kept)
{
    g_autofree struct chain *chains = g_new0(struct chain, kept->inlinings->len);
    struct decoder decoder = {
        .lister = lister,
        .listing = listing,
        .function = profile_function_at(lister->profile, listing->function),
        .kept = kept,
        .chains = chains,
        .origins = g_array_new(FALSE, FALSE, sizeof(struct listing_origin)),
    };
    for (unsigned i = 0; i < kept->parts->len; i++)
        decode_part(&decoder, listings_part_at(kept, i), i > 0);
    for (unsigned i = 0; i < listing->instructions->len; i++)
        measure(lister, &lister->functions[listing->function], listing_instruction_at(listing, i));
    link_jumps(listing);
    total_counts(listing);
    listing_correct_skid(lister, listing);
    share_time(listing);
    mark_hot(listing);
    trim(listing);
    return decoder.origins;
}
