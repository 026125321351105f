#include "stacks/stacks.h"

#include "process/identity.h"
#include "process/procfs.h"
#include "stacks/blend.h"
#include "stacks/captures.h"
#include "stacks/unwind.h"

enum {
    /* A walk that meets an unmapped address has the mappings read again, since the loader may have
     * just added a library. One that goes astray meets them too, so after a refresh in vain, or an
     * event that told of the mappings, they are trusted for this long. */
    TRUST_US = 20000,
    RECENT_US = 20000
};

static const struct reader_kind *const kinds[] = {&reader_python, &reader_ruby, &reader_java,
                                                  &reader_node};

struct stacks {
    bool native;
    struct space_files files;
    GHashTable *kind_of_object; /* NULL for a file that is no runtime */
    GArray *interpreted;
    struct view view;
};

struct stacks_program {
    struct stacks *stacks;
    uint64_t identity;
    int64_t trusted_until_us;
    struct space *space;

    const struct reader_kind *kind; /* or NULL */
    const char *runtime_module;
    struct reader *reader; /* or NULL */
    struct captures *_Atomic captures;
    char *shortfall;
};

struct stacks *stacks_new(enum stacks_flags flags)
{
    struct stacks *stacks = g_new(struct stacks, 1);
    stacks->native = flags & STACKS_NATIVE;
    space_files_init(&stacks->files, flags & STACKS_NAMES_LATER);
    stacks->kind_of_object = g_hash_table_new(NULL, NULL);
    stacks->interpreted = g_array_new(FALSE, FALSE, sizeof(struct named_frame));
    return stacks;
}

void stacks_free(struct stacks *stacks)
{
    g_array_unref(stacks->interpreted);
    g_hash_table_unref(stacks->kind_of_object);
    space_files_clear(&stacks->files);
    g_free(stacks);
}

const struct stack_function *stacks_placeholder(struct stacks *stacks, const char *name)
{
    return function_table_add(stacks->files.functions,
                              (struct stack_function){.name = name, .module = "[unknown]"});
}

struct stacks_program *stacks_program_new(struct stacks *stacks, pid_t pid)
{
    struct stacks_program *program = g_new0(struct stacks_program, 1);
    program->stacks = stacks;
    program->space = space_new(pid, &stacks->files);
    return program;
}

void stacks_program_free(struct stacks_program *program)
{
    if (program->captures)
        captures_free(program->captures);
    if (program->reader)
        program->reader->close(program->reader);
    space_free(program->space);
    g_free(program->shortfall);
    g_free(program);
}

static const struct reader_kind *kind_of(struct stacks *stacks, struct object *object)
{
    void *kind = NULL;
    if (g_hash_table_lookup_extended(stacks->kind_of_object, object, NULL, &kind))
        return kind;
    for (size_t i = 0; i < G_N_ELEMENTS(kinds) && !kind; i++)
        if (binary_export(object_binary(object), kinds[i]->symbol))
            kind = (void *)kinds[i];
    g_hash_table_insert(stacks->kind_of_object, object, kind);
    return kind;
}

static void find_runtime(struct stacks_program *program)
{
    const GArray *ranges = program->space->ranges;
    for (guint i = 0; i < ranges->len && !program->kind; i++) {
        const struct code_range *range = &g_array_index(ranges, struct code_range, i);
        if (!range->object || !(program->kind = kind_of(program->stacks, range->object)))
            continue;
        struct reader_module module = {object_binary(range->object), range->bias,
                                       program->stacks->files.functions};
        /* A runtime may map a part of its code a second time. Only the whole has the data too. */
        uint64_t entry = range->bias + binary_export(module.binary, program->kind->symbol);
        if (entry < range->start || entry >= range->end) {
            program->kind = NULL;
            continue;
        }
        program->runtime_module = binary_name(module.binary);
        program->reader = program->kind->open(&module);
        if (!program->reader)
            program->shortfall = g_strdup_printf(
                "Samples show only the native frames of %s. calltime reads the frames of %s %s.",
                program->runtime_module, program->kind->title, program->kind->versions);
        else if (program->reader->read_frames)
            program->captures = captures_new(program->reader);
    }
}

bool stacks_program_refresh(struct stacks_program *program, pid_t tid)
{
    uint64_t before = program->identity ?: identity_of_program(tid);
    g_autoptr(GArray) vmas = procfs_vmas(tid);
    if (!before || !vmas->len || identity_of_program(tid) != before)
        return false;
    program->identity = before;
    space_update(program->space, tid, vmas);
    find_runtime(program);
    return true;
}

static void trust_mappings(struct stacks_program *program)
{
    program->trusted_until_us = g_get_monotonic_time() + TRUST_US;
}

void stacks_program_inherit(struct stacks_program *program, const struct stacks_program *parent)
{
    program->identity = parent->identity;
    trust_mappings(program);
    space_inherit(program->space, parent->space);
    find_runtime(program);
}

void stacks_program_add_code(struct stacks_program *program, pid_t tid, const struct vma *vma)
{
    trust_mappings(program);
    space_add(program->space, tid, vma);
    if (vma->inode)
        find_runtime(program);
}

bool stacks_program_has_code(const struct stacks_program *program, uint64_t address)
{
    return space_find(program->space, address);
}

const char *stacks_program_runtime(const struct stacks_program *program)
{
    return program->reader ? program->kind->name : "native";
}

const char *stacks_program_shortfall(const struct stacks_program *program)
{
    return program->shortfall;
}

bool stacks_needs_capture(const struct stacks_program *program)
{
    return program->captures;
}

uint64_t stacks_capture(struct stacks_program *program, pid_t tid, uint64_t sp)
{
    return program->captures ? captures_take(program->captures, tid, sp) : 0;
}

void stacks_forget_thread(struct stacks_program *program, pid_t tid)
{
    if (program->captures)
        captures_forget_thread(program->captures, tid);
}

static enum view_rest rest_of(const struct stacks_sample *sample)
{
    if (!sample->time_ns)
        return VIEW_STILL;
    return g_get_monotonic_time() - (int64_t)sample->time_ns / 1000 < RECENT_US ? VIEW_UNCHECKED
                                                                                : VIEW_MOVED;
}

static bool walk_machine_stack(struct stacks_program *program, const struct stacks_sample *sample,
                               GArray *frames)
{
    struct cursor cursor = {&program->stacks->view, *sample->registers, true};
    for (bool again = false;; again = true) {
        bool unmapped = false;
        view_begin(cursor.view, sample->tid, cursor_sp(&cursor), sample->stack, sample->stack_bytes,
                   rest_of(sample));
        bool whole = unwind_stack(program->space, program->reader, cursor,
                                  g_array_set_size(frames, 0), &unmapped);
        if (whole || !unmapped || g_get_monotonic_time() < program->trusted_until_us)
            return whole;
        if (again || !stacks_program_refresh(program, sample->tid)) {
            trust_mappings(program);
            return false;
        }
    }
}

bool stacks_walk(struct stacks_program *program, const struct stacks_sample *sample, GArray *frames)
{
    struct stacks *stacks = program->stacks;
    GArray *interpreted = g_array_set_size(stacks->interpreted, 0);
    if (program->captures)
        captures_frames(program->captures, sample->captured, interpreted);
    g_array_set_size(frames, 0);
    bool whole =
        (!interpreted->len || stacks->native) && walk_machine_stack(program, sample, frames);

    const struct reader *reader = program->reader;
    if (interpreted->len) {
        stacks_name_frames(frames);
        blend_interpreted(frames, interpreted, reader->interpreters, whole);
    }
    if (reader)
        blend_filter(frames, program->runtime_module,
                     stacks->native           ? BLEND_INNERMOST | BLEND_EXTENSIONS
                     : reader->shows_own_work ? BLEND_INNERMOST
                                              : 0);
    if (!frames->len)
        named_frames_add(frames, stacks_placeholder(stacks, "<unknown code>"));
    return whole || interpreted->len;
}

void stacks_name_frames(GArray *frames)
{
    for (guint i = 0; i < frames->len; i++) {
        struct named_frame *frame = &g_array_index(frames, struct named_frame, i);
        struct object *object = frame->function->unread;
        if (object)
            frame->function = object_function_at(object, object_site(object, frame->address));
    }
}

bool stacks_can_name_frames(const GArray *frames)
{
    for (guint i = 0; i < frames->len; i++) {
        const struct object *object = g_array_index(frames, struct named_frame, i).function->unread;
        if (object && !object_has_symbols(object))
            return false;
    }
    return true;
}
