/*
 * HotSpot's frames, read from the machine stack at whatever instruction the sample fell on, so
 * there is no bias towards safepoints.
 *
 * All generated code lies in blobs in the code cache. An interpreted frame has a frame pointer and
 * holds its Method. A compiled frame has a size that its blob states, and its blob, an nmethod,
 * lists for each pc the chain of methods that were inlined there.
 */
#include "arch/calls.h"
#include "process/peek.h"
#include "stacks/runtimes/hotspot_methods.h"
#include "stacks/runtimes/reader.h"

enum {
    INTERPRETER_SENDER_SP = -8,
    INTERPRETER_METHOD = -24,
    FREE_SEGMENT = 0xff,
    MAX_HEAPS = 8,
    MAX_SEGMENT_HOPS = 1 << 12,
    MAX_INLINING = 256,
    MAX_PC_DESCS = 1 << 20,
    /* A stub has pushed no more than this above a return address. */
    MAX_SEARCH_WORDS = 64,
    LAYOUT_RETRY_US = 20000
};

struct java {
    struct reader reader;
    struct hotspot_exports exports;
    struct hotspot_layout layout;
    bool has_layout;
    int64_t tried_us;
    struct hotspot_methods *methods;
    GHashTable *kinds; /* the address of a blob's name -> enum blob_kind */
};

enum blob_kind {
    BLOB_NONE,
    BLOB_INTERPRETER,
    BLOB_METHOD,
    BLOB_STUB
};

struct blob {
    enum blob_kind kind;
    uint64_t address, code, frame_bytes;
};

static int64_t signed_field(struct view *view, uint64_t address, int bytes)
{
    uint64_t value = view_number(view, address, (size_t)bytes);
    return bytes == 2 ? (int16_t)value : (int32_t)value;
}

/* A heap has a byte for each of its segments, which tells how far back to go for the block's start.
 */
static uint64_t find_block(const struct hotspot_layout *at, struct view *view, uint64_t pc)
{
    uint64_t heaps = view_word(view, at->heaps), data = view_word(view, heaps + at->array_data);
    for (uint64_t i = 0; i < MIN(view_number(view, heaps + at->array_length, 4), MAX_HEAPS); i++) {
        uint64_t heap = view_word(view, data + 8 * i);
        uint64_t low = view_word(view, heap + at->heap_memory + at->space_low);
        if (pc < low || pc >= view_word(view, heap + at->heap_memory + at->space_high))
            continue;
        uint64_t map = view_word(view, heap + at->heap_segmap + at->space_low);
        uint64_t shift = view_number(view, heap + at->heap_log2_segment_size, 4) % 32;
        uint64_t segment = (pc - low) >> shift, back;
        for (int hops = 0; (back = view_number(view, map + segment, 1)); hops++) {
            if (back == FREE_SEGMENT || hops > MAX_SEGMENT_HOPS)
                return 0;
            segment -= back;
        }
        return low + (segment << shift);
    }
    return 0;
}

static struct blob find_blob(struct java *java, struct view *view, uint64_t pc)
{
    const struct hotspot_layout *at = &java->layout;
    uint64_t block = find_block(at, view, pc), address = block + at->heap_block_bytes;
    if (!block || pc - address >= view_number(view, address + at->blob_size, 4))
        return (struct blob){BLOB_NONE, 0, 0, 0};
    void *name_address = GSIZE_TO_POINTER(view_word(view, address + at->blob_name));
    enum blob_kind kind = GPOINTER_TO_INT(g_hash_table_lookup(java->kinds, name_address));
    if (!kind) {
        g_autofree char *name = view_string(view, (uint64_t)name_address) ?: g_strdup("");
        kind = g_str_equal(name, "Interpreter")    ? BLOB_INTERPRETER
               : g_str_has_suffix(name, "nmethod") ? BLOB_METHOD
                                                   : BLOB_STUB;
        g_hash_table_insert(java->kinds, name_address, GINT_TO_POINTER(kind));
    }
    return (struct blob){
        kind, address,
        at->blob_code_begin >= 0 ? view_word(view, address + at->blob_code_begin)
                                 : address + view_number(view, address + at->blob_code_offset, 4),
        8 * (uint64_t)MAX(signed_field(view, address + at->blob_frame_size, 4), 0)};
}

/* HotSpot's UNSIGNED5 coding. Since version 20 it avoids zero bytes. */
static uint32_t take_number(const struct java *java, struct view *view, uint64_t *address)
{
    uint32_t excluded = java->layout.major_version >= 20, sum = 0;
    for (unsigned i = 0; i < 5; i++) {
        uint32_t byte = (uint32_t)view_number(view, (*address)++, 1);
        sum += (byte - excluded) << 6 * i;
        if (byte < 192)
            break;
    }
    return sum;
}

struct scopes {
    uint64_t pcs, pcs_end, data, metadata;
};

/* These tables have moved out of the nmethod by steps, in versions 23 and 25. */
static struct scopes scopes_of(const struct hotspot_layout *at, struct view *view, uint64_t nmethod)
{
    bool moved = at->nmethod_immutable_data >= 0;
    uint64_t base = moved ? view_word(view, nmethod + at->nmethod_immutable_data) : nmethod;
    struct scopes scopes = {.pcs = base + view_number(view, nmethod + at->nmethod_scopes_pcs, 4)};
    scopes.data = at->nmethod_scopes_data_begin >= 0
                      ? view_word(view, nmethod + at->nmethod_scopes_data_begin)
                      : base + view_number(view, nmethod + at->nmethod_scopes_data, 4);
    scopes.pcs_end =
        moved ? scopes.data : base + view_number(view, nmethod + at->nmethod_dependencies, 4);
    if (at->blob_mutable_data >= 0)
        scopes.metadata = view_word(view, nmethod + at->blob_mutable_data) +
                          view_number(view, nmethod + at->blob_relocation_size, 4);
    else
        scopes.metadata =
            nmethod + (moved ? view_number(view, nmethod + at->blob_data_offset, 4) : 0) +
            view_number(view, nmethod + at->nmethod_metadata_offset, at->metadata_offset_bytes);
    return scopes;
}

/* A PcDesc is an offset in the code and one in the scopes. It describes the code that ends there.
 */
static uint64_t scope_at(const struct hotspot_layout *at, struct view *view,
                         const struct scopes *scopes, int64_t offset)
{
    uint64_t low = 0, count = (scopes->pcs_end - scopes->pcs) / at->pc_desc_bytes, high = count;
    if (count > MAX_PC_DESCS)
        return 0;
    while (low < high) {
        uint64_t middle = (low + high) / 2;
        if (signed_field(view, scopes->pcs + middle * at->pc_desc_bytes, 4) < offset)
            low = middle + 1;
        else
            high = middle;
    }
    return low < count ? view_number(view, scopes->pcs + low * at->pc_desc_bytes + 4, 4) : 0;
}

static void add_compiled_frames(struct java *java, const struct cursor *cursor, struct blob blob,
                                bool has_frame, GArray *frames)
{
    const struct hotspot_layout *at = &java->layout;
    struct view *view = cursor->view;
    struct scopes scopes = scopes_of(at, view, blob.address);
    int64_t offset = (int64_t)(cursor_pc(cursor) - blob.code) + cursor->interrupted;
    uint64_t scope = has_frame ? scope_at(at, view, &scopes, offset) : 0;
    uint64_t own = view_word(view, blob.address + at->nmethod_method), method = 0;
    for (int i = 0; scope && i < MAX_INLINING; i++) {
        uint64_t address = scopes.data + scope;
        scope = take_number(java, view, &address);
        method = view_word(view, scopes.metadata + 8 * (take_number(java, view, &address) - 1ULL));
        if (!hotspot_methods_add_frame(java->methods, view, method, frames))
            break;
    }
    if (method != own)
        hotspot_methods_add_frame(java->methods, view, own, frames);
}

/* Whether a word could have been left by a call from generated code. */
static bool is_return_address(struct java *java, struct view *view, uint64_t word)
{
    uint8_t before[CALL_MAX_BYTES];
    return find_blob(java, view, word).kind &&
           view_read(view, word - sizeof before, before, sizeof before) && call_precedes(before);
}

static bool is_interpreted_frame(struct java *java, const struct cursor *cursor, GArray *frames)
{
    uint64_t fp = cursor_fp(cursor), method;
    return fp + INTERPRETER_METHOD >= cursor_sp(cursor) &&
           view_stack_word(cursor->view, fp + INTERPRETER_METHOD, &method) &&
           hotspot_methods_add_frame(java->methods, cursor->view, method, frames);
}

/* Whether the cursor is at a frame of Java code, whose own return address is where it should be. */
static bool leads_on(struct java *java, const struct cursor *cursor)
{
    struct blob blob = find_blob(java, cursor->view, cursor_pc(cursor));
    uint64_t word, slot = blob.kind == BLOB_METHOD ? cursor_sp(cursor) + blob.frame_bytes - 8
                                                   : cursor_fp(cursor) + 8;
    if (blob.kind == BLOB_STUB)
        return is_return_address(java, cursor->view, cursor_pc(cursor));
    return blob.kind && slot >= cursor_sp(cursor) && view_stack_word(cursor->view, slot, &word) &&
           find_blob(java, cursor->view, word).kind &&
           (blob.kind == BLOB_INTERPRETER ||
            is_return_address(java, cursor->view, cursor_pc(cursor)));
}

static bool try_return(struct java *java, struct cursor *cursor, uint64_t slot, bool saved_fp)
{
    struct cursor caller = *cursor;
    if (slot < cursor_sp(cursor) || cursor_return(&caller, slot, saved_fp) != STEP_DONE ||
        !leads_on(java, &caller))
        return false;
    *cursor = caller;
    return true;
}

/* In a prologue, an epilogue or a stub, nothing states how much has been pushed. */
static enum step search_for_caller(struct java *java, struct cursor *cursor, struct blob blob)
{
    uint64_t sp = cursor_sp(cursor);
    if (try_return(java, cursor, sp, false) || try_return(java, cursor, sp + 8, true) ||
        (blob.frame_bytes && try_return(java, cursor, sp + blob.frame_bytes - 8, true)) ||
        (blob.kind != BLOB_METHOD && try_return(java, cursor, cursor_fp(cursor) + 8, true)))
        return STEP_DONE;
    for (uint64_t i = 1; i < MAX_SEARCH_WORDS; i++)
        if (try_return(java, cursor, sp + 8 * i, false))
            return STEP_DONE;
    return cursor_follow_fp(cursor);
}

static enum step step_interpreted(struct java *java, struct cursor *cursor, struct blob blob,
                                  GArray *frames)
{
    uint64_t sender_sp;
    if (!is_interpreted_frame(java, cursor, frames) ||
        !view_stack_word(cursor->view, cursor_fp(cursor) + INTERPRETER_SENDER_SP, &sender_sp))
        return search_for_caller(java, cursor, blob);
    /* The interpreter extends its caller's frame, and a compiled caller needs its true size. */
    enum step outcome = cursor_follow_fp(cursor);
    if (sender_sp > cursor_sp(cursor) &&
        find_blob(java, cursor->view, cursor_pc(cursor)).kind == BLOB_METHOD)
        cursor_set(cursor, register_sp, sender_sp);
    return outcome;
}

static enum step step_compiled(struct java *java, struct cursor *cursor, struct blob blob,
                               GArray *frames)
{
    const struct hotspot_layout *at = &java->layout;
    uint64_t slot = cursor_sp(cursor) + blob.frame_bytes - 8;
    int64_t complete = signed_field(cursor->view, blob.address + at->blob_frame_complete,
                                    at->frame_complete_bytes);
    uint8_t ahead[CALL_EPILOGUE_BYTES] = {0};
    bool has_frame =
        !cursor->interrupted || ((int64_t)(cursor_pc(cursor) - blob.code) >= complete &&
                                 view_read(cursor->view, cursor_pc(cursor), ahead, sizeof ahead) &&
                                 !call_frame_is_gone(ahead));
    add_compiled_frames(java, cursor, blob, has_frame, frames);
    if (!cursor->interrupted && blob.frame_bytes)
        return cursor_return(cursor, slot, true);
    return has_frame && try_return(java, cursor, slot, true)
               ? STEP_DONE
               : search_for_caller(java, cursor, blob);
}

/* By default the compilers describe only safepoints, which blurs the borders of inlined methods.
 * The flag that has them describe every instruction changes nothing in the code that they make. */
static bool learn_layout(struct java *java, struct view *view)
{
    if (java->has_layout || g_get_monotonic_time() - java->tried_us < LAYOUT_RETRY_US)
        return java->has_layout;
    java->has_layout = hotspot_layout_read(view, &java->exports, &java->layout);
    java->tried_us = g_get_monotonic_time();
    if (java->has_layout && java->layout.debug_non_safepoints)
        poke(view->tid, java->layout.debug_non_safepoints, &(bool){true}, sizeof(bool));
    return java->has_layout;
}

static bool java_step(struct reader *reader, struct cursor *cursor, GArray *frames,
                      enum step *outcome)
{
    struct java *java = (struct java *)reader;
    if (!learn_layout(java, cursor->view))
        return false;
    struct blob blob = find_blob(java, cursor->view, cursor_pc(cursor));
    if (blob.kind == BLOB_INTERPRETER)
        *outcome = step_interpreted(java, cursor, blob, frames);
    else if (blob.kind == BLOB_METHOD)
        *outcome = step_compiled(java, cursor, blob, frames);
    else if (blob.kind == BLOB_STUB && cursor->interrupted)
        *outcome = search_for_caller(java, cursor, blob);
    else if (blob.kind == BLOB_STUB)
        *outcome = blob.frame_bytes
                       ? cursor_return(cursor, cursor_sp(cursor) + blob.frame_bytes - 8, true)
                       : cursor_follow_fp(cursor);
    return blob.kind;
}

static void java_close(struct reader *reader)
{
    struct java *java = (struct java *)reader;
    hotspot_methods_free(java->methods);
    g_hash_table_unref(java->kinds);
    g_free(java);
}

static struct reader *java_open(const struct reader_module *module)
{
    struct hotspot_exports exports = {reader_symbol(module, "gHotSpotVMStructs"),
                                      reader_symbol(module, "gHotSpotVMTypes")};
    /* This function came with sealed classes, shortly before Java 17. */
    if (!exports.structs || !exports.types || !reader_symbol(module, "JVM_GetPermittedSubclasses"))
        return NULL;
    struct java *java = g_new0(struct java, 1);
    java->reader = (struct reader){.step = java_step, .close = java_close};
    java->exports = exports;
    java->methods = hotspot_methods_new(&java->layout, module->functions);
    java->kinds = g_hash_table_new(NULL, NULL);
    return &java->reader;
}

const struct reader_kind reader_java = {"java", "HotSpot", "JNI_CreateJavaVM", "17 to 25",
                                        java_open};
