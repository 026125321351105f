#include "stacks/native/object.h"

#include "arch/calls.h"
#include "stacks/native/cfi.h"
#include "symbols/function_index.h"
#include "symbols/go_table.h"
#include "symbols/unwind.h"

struct object {
    struct binary *binary;
    struct function_table *functions;
    Dwarf_CFI *tables;
    struct go_table *go;
    GHashTable *sites, *named; /* by address; by a function's address */

    GOnce index; /* of a struct function_index, once a name is needed */
    GThreadPool *reader;
    _Atomic bool has_index;
    bool has_asked_reader;
    struct stack_function unread;
};

static void *read_index(void *object)
{
    return function_index_new(((struct object *)object)->binary);
}

static struct function_index *index_of(struct object *object)
{
    struct function_index *index = g_once(&object->index, read_index, object);
    object->has_index = true;
    return index;
}

static void read_in_background(void *object, G_GNUC_UNUSED void *unused)
{
    index_of(object);
}

GThreadPool *object_reader_new(void)
{
    return g_thread_pool_new(read_in_background, NULL, 1, TRUE, NULL);
}

static void free_site(void *site)
{
    g_free(((struct site *)site)->rule);
    g_free(site);
}

struct object *object_new(struct binary *binary, struct function_table *functions,
                          GThreadPool *reader)
{
    struct object *object = g_new(struct object, 1);
    *object = (struct object){
        .binary = binary,
        .functions = functions,
        .tables = dwarf_getcfi_elf(binary_elf(binary)),
        .go = go_table_open(binary),
        .sites = g_hash_table_new_full(NULL, NULL, NULL, free_site),
        .named = g_hash_table_new(NULL, NULL),
        .index = G_ONCE_INIT,
        .reader = reader,
        .unread = {.name = "", .module = binary_name(binary), .native = true, .unread = object},
    };
    return object;
}

void object_free(struct object *object)
{
    g_hash_table_unref(object->sites);
    g_hash_table_unref(object->named);
    if (object->has_index)
        function_index_free(index_of(object));
    g_free(object->go);
    dwarf_cfi_end(object->tables);
    binary_close(object->binary);
    g_free(object);
}

struct binary *object_binary(const struct object *object)
{
    return object->binary;
}

static const struct stack_function *add_function(const struct object *object,
                                                 struct stack_function function)
{
    function.module = binary_name(object->binary);
    function.build_id = binary_build_id(object->binary);
    function.native = true;
    return function_table_add(object->functions, function);
}

static void describe_go(const struct object *object, const struct go_function *function,
                        struct site *site)
{
    struct go_line first = go_table_line(object->go, function, function->address);
    site->function = add_function(object, (struct stack_function){.name = function->name,
                                                                  .address = function->address,
                                                                  .size = function->size,
                                                                  .source = first.file,
                                                                  .line = first.line});
    site->frame_bytes = (uint32_t)MAX(go_table_frame_size(object->go, function, site->address), 0);
    /* A goroutine that enters the scheduler or outgrows its stack leaves no way back to it. */
    bool is_outermost = function->is_outermost || g_str_equal(function->name, "runtime.mcall") ||
                        g_str_equal(function->name, "runtime.morestack");
    site->go = is_outermost                ? SITE_GO_OUTERMOST
               : function->switches_stacks ? SITE_GO_SWITCHES_STACKS
                                           : SITE_GO;
}

struct site *object_site(struct object *object, uint64_t address)
{
    struct site *site = g_hash_table_lookup(object->sites, GSIZE_TO_POINTER(address));
    struct go_function go;
    if (site)
        return site;
    site = g_new0(struct site, 1);
    site->address = address;
    if (object->go && go_table_function_at(object->go, address, &go))
        describe_go(object, &go, site);
    else
        site->rule = cfi_rule_at(object->tables, address);
    g_hash_table_insert(object->sites, GSIZE_TO_POINTER(address), site);
    return site;
}

const struct stack_function *object_function_at(struct object *object, struct site *site)
{
    if (site->function)
        return site->function;
    if (site->rule && cfi_rule_is_signal(site->rule))
        return site->function =
                   add_function(object, (struct stack_function){.name = "<signal handler>"});
    struct indexed_function found = function_index_find(index_of(object), site->address);
    site->function = g_hash_table_lookup(object->named, GSIZE_TO_POINTER(found.address));
    if (!site->function) {
        g_autofree char *name = function_index_name(index_of(object), &found);
        site->function = add_function(
            object,
            (struct stack_function){.name = name,
                                    .address = found.address,
                                    .size = found.size,
                                    .has_dwarf = binary_section(object->binary, ".debug_info") ||
                                                 binary_debug_path(object->binary)});
        g_hash_table_insert(object->named, GSIZE_TO_POINTER(found.address), (void *)site->function);
    }
    return site->function;
}

const struct stack_function *object_function_so_far(struct object *object, struct site *site)
{
    if (site->function || object->has_index || !object->reader)
        return object_function_at(object, site);
    if (!object->has_asked_reader)
        g_thread_pool_push(object->reader, object, NULL);
    object->has_asked_reader = true;
    return &object->unread;
}

bool object_has_symbols(const struct object *object)
{
    return object->has_index;
}

bool object_ends_call(const struct object *object, struct site *site)
{
    if (!site->ends_call_is_known) {
        const uint8_t *before =
            binary_bytes(object->binary, site->address + 1 - CALL_MAX_BYTES, CALL_MAX_BYTES);
        site->ends_call = before && call_precedes(before);
        site->ends_call_is_known = true;
    }
    return site->ends_call;
}

uint64_t object_call_target(const struct object *object, const struct site *site)
{
    const uint8_t *before =
        binary_bytes(object->binary, site->address + 1 - CALL_MAX_BYTES, CALL_MAX_BYTES);
    int64_t distance;
    if (!before || !call_is_direct(before, &distance))
        return 0;
    uint64_t target = site->address + 1 + distance;
    return function_index_is_plt(object->binary, target) ? 0 : target;
}

/* Until the symbols are there, the unwind tables tell where the function is. They take a part that
 * the compiler split off for a function of its own, so their answer is not kept. */
uint64_t object_measure_frame(struct object *object, struct site *site)
{
    struct unwind_range range = {0};
    bool is_provisional = object_function_so_far(object, site)->unread &&
                          unwind_range_before(object->binary, site->address, &range) &&
                          site->address - range.address < range.size;
    if (!is_provisional) {
        const struct stack_function *function = object_function_at(object, site);
        range = (struct unwind_range){.address = function->address, .size = function->size};
    }
    const uint8_t *code = binary_bytes(object->binary, range.address, range.size);
    if (code && !site->frame_is_measured) {
        site->frame_bytes =
            (uint32_t)call_frame_bytes(code, MIN(range.size, site->address + 1 - range.address));
        site->frame_varies = call_frame_varies(code, range.size);
    }
    site->frame_is_measured = !is_provisional;
    return range.address;
}

enum step site_step(const struct site *site, struct cursor *cursor)
{
    uint64_t fp = cursor_fp(cursor);
    switch (site->go) {
    case SITE_NOT_GO:
        return cfi_rule_apply(site->rule, cursor);
    case SITE_GO:
        return cursor_return(cursor, cursor_sp(cursor) + site->frame_bytes, site->frame_bytes > 0);
    case SITE_GO_SWITCHES_STACKS:
        /* The frame pointer still leads to the goroutine's stack, but that is in no copy. If it has
         * moved on, the runtime's own work has the root that Go's profiler gives it. */
        if (fp && cursor_return(cursor, fp + sizeof fp, true) == STEP_DONE)
            return STEP_DONE;
        return g_str_equal(site->function->name, "runtime.systemstack") ? STEP_OUTERMOST
                                                                        : STEP_FAILED;
    default:
        return STEP_OUTERMOST;
    }
}
