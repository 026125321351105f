#include "stacks/unwind.h"

#include "arch/calls.h"
#include "stacks/native/cfi.h"
#include "stacks/native/jit_names.h"

enum {
    MAX_FRAMES = 1 << 14,
    /* How far up the stack to look for a return address: past a dynamic array, or a small frame. */
    FAR_SEARCH_BYTES = 1 << 16,
    NEAR_SEARCH_BYTES = 512,
    /* A guess at a frame is believed if the tables lead on from it for this many more. */
    PROOF_FRAMES = 4
};

struct walk {
    struct space *space;
    struct reader *reader;
    GArray *frames;
};

struct place {
    const struct code_range *range; /* or NULL */
    struct site *site;              /* or NULL */
    uint64_t address;
    uint64_t function; /* its address in the file, once the frame has been measured */
};

/* A return address may be past the end of its function, so the byte before it is looked up. */
static struct place place_of(const struct walk *walk, const struct cursor *cursor)
{
    uint64_t address = cursor_pc(cursor) - !cursor->interrupted;
    const struct code_range *range = space_find(walk->space, address);
    return (struct place){
        range, range && range->object ? object_site(range->object, address - range->bias) : NULL,
        address, 0};
}

static bool lacks_fp(const struct site *site, const struct cursor *cursor)
{
    return site->rule && cfi_rule_needs_fp(site->rule) && !cursor_knows(cursor, register_fp);
}

/* The stack is littered with the return addresses of finished calls. These seldom form a chain. */
static bool is_plausible(const struct walk *walk, struct cursor cursor)
{
    for (int i = 0; i < PROOF_FRAMES; i++) {
        struct place place = place_of(walk, &cursor);
        uint8_t before[CALL_MAX_BYTES];
        if (!place.range)
            return false;
        if (!place.site)
            return view_read(cursor.view, cursor_pc(&cursor) - sizeof before, before,
                             sizeof before) &&
                   call_precedes(before);
        bool ends_call = cursor.interrupted || object_ends_call(place.range->object, place.site);
        if (!site_can_step(place.site) || lacks_fp(place.site, &cursor))
            return ends_call;
        enum step step = site_step(place.site, &cursor);
        /* A signal handler returns to a trampoline that nothing called. */
        if (!ends_call && !(step == STEP_DONE && cursor.interrupted))
            return false;
        if (step != STEP_DONE)
            return step == STEP_OUTERMOST;
    }
    return true;
}

enum evidence {
    ANY_CALL,
    CALL_OF_THIS_FUNCTION,
    CALL_OF_UNKNOWN_TARGET
};

static bool try_fp(const struct walk *walk, struct place place, struct cursor *cursor, uint64_t fp,
                   enum evidence wanted)
{
    struct cursor caller = *cursor;
    cursor_set(&caller, register_fp, fp);
    enum step step = place.site->rule ? site_step(place.site, &caller) : cursor_follow_fp(&caller);
    if (step != STEP_DONE || !is_plausible(walk, caller))
        return false;
    struct place from = place_of(walk, &caller);
    uint64_t target = from.site ? object_call_target(from.range->object, from.site) : 0;
    if ((wanted == CALL_OF_UNKNOWN_TARGET && target) ||
        (wanted == CALL_OF_THIS_FUNCTION &&
         (from.range->object != place.range->object || target != place.function)))
        return false;
    *cursor = caller;
    return true;
}

/*
 * The kernel tells only the stack pointer and the pc of a blocked thread. For a function that needs
 * its frame pointer, the prologue says where that is. If the frame's size varies, the stack above
 * is searched for the call that made it.
 */
static enum step step_without_fp(const struct walk *walk, struct place place, struct cursor *cursor)
{
    place.function = object_measure_frame(place.range->object, place.site);
    uint64_t first = cursor_sp(cursor) + place.site->frame_bytes, word;
    if (!place.site->frame_varies && try_fp(walk, place, cursor, first, ANY_CALL))
        return STEP_DONE;
    for (enum evidence wanted = CALL_OF_THIS_FUNCTION; wanted <= CALL_OF_UNKNOWN_TARGET; wanted++)
        for (uint64_t fp = first;
             fp < first + FAR_SEARCH_BYTES && view_stack_word(cursor->view, fp + sizeof fp, &word);
             fp += sizeof fp)
            if (space_find(walk->space, word) && try_fp(walk, place, cursor, fp, wanted))
                return STEP_DONE;
    return STEP_FAILED;
}

/* Code with no tables may keep a frame pointer, or have a small frame or none. */
static enum step step_without_tables(const struct walk *walk, struct place place,
                                     struct cursor *cursor)
{
    struct cursor caller = *cursor;
    if (cursor->interrupted && cursor_return(&caller, cursor_sp(cursor), false) == STEP_DONE &&
        is_plausible(walk, caller)) {
        *cursor = caller;
        return STEP_DONE;
    }
    caller = *cursor;
    if (cursor_follow_fp(&caller) == STEP_DONE && space_find(walk->space, cursor_pc(&caller))) {
        *cursor = caller;
        return STEP_DONE;
    }
    /* Only the symbols tell where such a function begins. To wait for those of a large file would
     * stop all sampling for most of a second. */
    const struct stack_function *function =
        place.site ? object_function_so_far(place.range->object, place.site) : NULL;
    if (function && function->unread)
        return STEP_FAILED;
    if (function && function->size)
        return step_without_fp(walk, place, cursor);
    for (uint64_t offset = 0; offset < NEAR_SEARCH_BYTES; offset += sizeof offset) {
        caller = *cursor;
        caller.registers.known = 0;
        if (cursor_return(&caller, cursor_sp(cursor) + offset, false) == STEP_DONE &&
            is_plausible(walk, caller)) {
            *cursor = caller;
            return STEP_DONE;
        }
    }
    return STEP_FAILED;
}

static void add_frame(const struct walk *walk, struct place place)
{
    struct named_frame frame = {0};
    if (place.site) {
        frame.function = object_function_so_far(place.range->object, place.site);
        frame.address = place.site->address;
    } else if (!(frame.function = jit_names_find(walk->space->jit_names, place.address))) {
        bool in_file = place.range->inode && !g_str_has_suffix(place.range->path, "(deleted)");
        frame.function = function_table_add(
            walk->space->files->functions,
            (struct stack_function){.name = in_file ? "<other code>" : "<generated code>",
                                    .module = in_file ? place.range->path : "[anonymous]"});
    }
    g_array_append_val(walk->frames, frame);
}

static enum step step(const struct walk *walk, struct place place, struct cursor *cursor)
{
    enum step outcome;
    bool has_tables = place.site && site_can_step(place.site);
    if (!has_tables && walk->reader && walk->reader->step &&
        walk->reader->step(walk->reader, cursor, walk->frames, &outcome))
        return outcome;
    add_frame(walk, place);
    if (!has_tables)
        return step_without_tables(walk, place, cursor);
    return lacks_fp(place.site, cursor) ? step_without_fp(walk, place, cursor)
                                        : site_step(place.site, cursor);
}

/* The entry point of the dynamic loader, and of musl's programs, has no tables. */
static bool is_entry_point(struct place place)
{
    enum {
        ENTRY_BYTES = 64
    };
    return place.site &&
           place.site->address - binary_header(object_binary(place.range->object))->e_entry <
               ENTRY_BYTES &&
           !site_can_step(place.site);
}

bool unwind_stack(struct space *space, struct reader *reader, struct cursor cursor, GArray *frames,
                  bool *unmapped)
{
    const struct walk walk = {space, reader, frames};
    jit_names_expire(space->jit_names);
    for (int count = 0; count < MAX_FRAMES; count++) {
        struct place place = place_of(&walk, &cursor);
        uint64_t pc = cursor_pc(&cursor), sp = cursor_sp(&cursor);
        if (!place.range) {
            *unmapped = pc;
            /* A fiber's first function returns to 0. Beyond the copy, a 0 may have come since. */
            return !pc && count && sp - cursor.view->sp <= cursor.view->stack_bytes;
        }
        if (is_entry_point(place)) {
            add_frame(&walk, place);
            return true;
        }
        enum step outcome = step(&walk, place, &cursor);
        if (outcome != STEP_DONE || (cursor_sp(&cursor) == sp && cursor_pc(&cursor) == pc))
            return outcome == STEP_OUTERMOST;
    }
    return false;
}
