#include "views/inlined/frames.h"

#include "patch/disassemble.h"
#include "profile/metrics.h"
#include "profile/pair_index.h"
#include "views/listing/steps.h"

struct builder {
    struct inlined_frames *result;
    const struct listings_function *kept;
    const struct listing_origin *origins; /* of each instruction */
    uint32_t *of_inlining;                /* the frame of each */
};

static bool is_call(const struct listings_function *kept, uint32_t inlining)
{
    return inlining >= kept->entries->len || g_array_index(kept->entries, uint64_t, inlining);
}

static void add_frames(struct builder *builder, const struct listings *listings)
{
    GArray *frames = builder->result->frames;
    g_autoptr(pair_index_t) index = pair_index_new(0);
    struct inlined_frame frame = {PROFILE_NONE, .file = PROFILE_NONE, .calls = PROFILE_UNKNOWN};
    g_array_append_val(frames, frame);
    for (uint32_t i = 0; i < builder->kept->inlinings->len; i++) {
        const struct listings_inlining *inlining = listings_inlining_at(builder->kept, i);
        frame.parent =
            inlining->parent == PROFILE_NONE ? 0 : builder->of_inlining[inlining->parent];
        frame.name = listings->names->pdata[inlining->name];
        builder->of_inlining[i] =
            is_call(builder->kept, i)
                ? pair_index_get(index, frame.parent, inlining->name, frames->len)
                : frame.parent;
        if (builder->of_inlining[i] == frames->len)
            g_array_append_val(frames, frame);
        /* A wrapper may have no instruction of its own, but it has the line of its call. */
        inlined_frame_at(builder->result, frame.parent)->file = inlining->call_file;
        inlined_frame_at(builder->result, frame.parent)->line = inlining->call_line;
    }
}

static uint32_t common_frame(const struct inlined_frames *frames, uint32_t a, uint32_t b)
{
    while (a != PROFILE_NONE && a != b) {
        uint32_t *later = a > b ? &a : &b;
        *later = inlined_frame_at(frames, *later)->parent;
    }
    return b;
}

static void add_call_site(struct inlined_frames *frames, const struct listing_instruction *site,
                          uint32_t frame)
{
    if (g_str_equal(site->kind, "system") && site->executed != 0)
        frames->system_caller = common_frame(frames, frames->system_caller, frame);
    bool is_call = g_str_equal(site->kind, "call");
    if (is_call)
        g_hash_table_insert(frames->call_sites, GSIZE_TO_POINTER(site->address + site->size - 1),
                            GUINT_TO_POINTER(frame + 1));
    bool is_jump = g_str_equal(site->kind, "jump") || g_str_equal(site->kind, "branch");
    if (site->executed == 0 || site->jumps_to != PROFILE_NONE || !(is_call || is_jump))
        return;
    void *callee = GUINT_TO_POINTER(site->target_function);
    if (site->target_function != PROFILE_NONE) {
        uint32_t known = GPOINTER_TO_UINT(g_hash_table_lookup(frames->callers, callee)) - 1;
        g_hash_table_insert(frames->callers, callee,
                            GUINT_TO_POINTER(common_frame(frames, known, frame) + 1));
    } else if (!site->target || site->traits & DISASSEMBLY_ACCESSES_MEMORY) {
        frames->indirect_caller = common_frame(frames, frames->indirect_caller, frame);
    }
}

static void place_instructions(struct builder *builder)
{
    struct inlined_frames *frames = builder->result;
    for (unsigned i = 0; i < frames->listing->instructions->len; i++) {
        const struct listing_instruction *instruction = listing_instruction_at(frames->listing, i);
        struct listing_origin origin = builder->origins[i];
        uint32_t index = frames->of_instruction[i] =
            origin.inlining == PROFILE_NONE ? 0 : builder->of_inlining[origin.inlining];
        struct inlined_frame *frame = inlined_frame_at(frames, index);
        frame->samples += instruction->samples;
        if (origin.line &&
            (!frame->line || (origin.file == frame->file && origin.line < frame->line))) {
            frame->file = origin.file;
            frame->line = origin.line;
        }
        add_call_site(frames, instruction, index);
    }
}

static bool is_within(const struct builder *builder, unsigned instruction, uint32_t inlining)
{
    uint32_t at = builder->origins[instruction].inlining;
    while (at != PROFILE_NONE && at > inlining)
        at = listings_inlining_at(builder->kept, at)->parent;
    return at == inlining;
}

/* For each inlining, the index of the instruction at which it begins, or PROFILE_NONE. Where the
 * profile does not say, that is its first one. */
static uint32_t *find_entries(const struct builder *builder)
{
    const struct listing *listing = builder->result->listing;
    const struct listings_function *kept = builder->kept;
    uint32_t *entries = g_new(uint32_t, kept->inlinings->len);
    memset(entries, 0xff, kept->inlinings->len * sizeof *entries);
    g_autoptr(GHashTable) indexes = g_hash_table_new(g_int64_hash, g_int64_equal);
    /* Padding before a loop runs once however often the loop does, so it stands for what follows.
     */
    for (unsigned i = listing->instructions->len, next = i; i--;) {
        struct listing_instruction *instruction = listing_instruction_at(listing, i);
        if (next == listing->instructions->len || !g_str_equal(instruction->kind, "nop"))
            next = i;
        g_hash_table_insert(indexes, &instruction->address, GUINT_TO_POINTER(next + 1));
        for (uint32_t at = builder->origins[i].inlining; at != PROFILE_NONE;
             at = listings_inlining_at(kept, at)->parent)
            entries[at] = next;
    }
    for (uint32_t i = 0; i < kept->entries->len; i++)
        entries[i] = GPOINTER_TO_UINT(
                         g_hash_table_lookup(indexes, &g_array_index(kept->entries, uint64_t, i))) -
                     1;
    return entries;
}

/* A copy is called whenever its first instruction runs, unless a loop of its own led there. */
static void count_calls(struct builder *builder)
{
    const struct listing *listing = builder->result->listing;
    g_autofree uint32_t *entries = find_entries(builder);
    g_autoptr(GArray) back_jumps = g_array_new(FALSE, FALSE, sizeof(unsigned));
    for (unsigned i = 0; i < listing->instructions->len; i++)
        if (listing_instruction_at(listing, i)->jumps_to <= i)
            g_array_append_val(back_jumps, i);

    for (uint32_t i = 0; i < builder->kept->inlinings->len; i++) {
        if (entries[i] == PROFILE_NONE)
            continue;
        int64_t calls = listing_instruction_at(listing, entries[i])->executed;
        for (unsigned j = 0; j < back_jumps->len; j++) {
            unsigned at = g_array_index(back_jumps, unsigned, j);
            const struct listing_instruction *jump = listing_instruction_at(listing, at);
            if (jump->jumps_to == entries[i] && is_within(builder, at, i))
                calls -= jump->taken >= 0 ? jump->taken : jump->executed;
        }
        struct inlined_frame *frame = inlined_frame_at(builder->result, builder->of_inlining[i]);
        frame->calls = metrics_add_known(frame->calls, MAX(calls, 0));
    }
}

struct inlined_frames *inlined_frames_new(struct lister *lister, uint32_t host)
{
    const struct listings_function *kept = listings_find_function(lister->listings, host);
    if (!kept || !kept->inlinings->len || !kept->parts->len)
        return NULL;
    struct inlined_frames *frames = g_new0(struct inlined_frames, 1);
    frames->listing = listing_new_empty(lister, host);
    g_autoptr(GArray) origins = listing_add_code(lister, frames->listing, kept);
    frames->frames = g_array_new(FALSE, FALSE, sizeof(struct inlined_frame));
    frames->of_instruction = g_new(uint32_t, origins->len);
    frames->call_sites = g_hash_table_new(NULL, NULL);
    frames->callers = g_hash_table_new(NULL, NULL);
    frames->indirect_caller = frames->system_caller = PROFILE_NONE;

    g_autofree uint32_t *of_inlining = g_new(uint32_t, kept->inlinings->len);
    struct builder builder = {frames, kept, (const void *)origins->data, of_inlining};
    add_frames(&builder, lister->listings);
    place_instructions(&builder);
    if (frames->listing->executed >= 0)
        count_calls(&builder);
    return frames;
}

void inlined_frames_free(struct inlined_frames *frames)
{
    listing_free(frames->listing);
    g_array_unref(frames->frames);
    g_free(frames->of_instruction);
    g_hash_table_unref(frames->call_sites);
    g_hash_table_unref(frames->callers);
    g_free(frames);
}

uint32_t inlined_frames_caller_of(const struct inlined_frames *frames,
                                  const struct profile_context *callee)
{
    void *direct = g_hash_table_lookup(frames->call_sites, GSIZE_TO_POINTER(callee->call_site))
                       ?: g_hash_table_lookup(frames->callers, GUINT_TO_POINTER(callee->function));
    return direct                                    ? GPOINTER_TO_UINT(direct) - 1
           : frames->indirect_caller != PROFILE_NONE ? frames->indirect_caller
                                                     : 0;
}
