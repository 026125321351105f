#include "runtimes/ruby/methods.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "runtimes/ruby/operators.h"
#include "runtimes/session.h"

enum {
    NAME_LIMIT = 1024
};

static uint32_t costs_ps[LOOP_COUNT];
static ruby_id attached_id, new_id;

void ruby_methods_prepare(void)
{
    attached_id = rb.intern("__attached__");
    new_id = rb.intern("new");
}

void ruby_methods_set_costs(const struct calibration *plain, const struct calibration *hooked)
{
    for (unsigned loop = 0; loop < LOOP_COUNT; loop++)
        costs_ps[loop] = calibration_cost_ps(plain, hooked, loop);
}

void ruby_cache_clear(struct ruby_cache *cache)
{
    key_table_clear(&cache->methods, NULL);
    key_table_clear(&cache->creations, NULL);
    key_table_clear(&cache->class_names, NULL);
}

void ruby_cache_release(struct ruby_cache *cache)
{
    free(cache->methods.slots);
    free(cache->creations.slots);
    free(cache->class_names.slots);
    *cache = (struct ruby_cache){0};
}

static const char *text_of(ruby_value string)
{
    return ruby_type(string) ? rb.string_value_ptr(&string) : NULL;
}

static bool is_module(ruby_value value)
{
    return ruby_type(value) == TYPE_CLASS || ruby_type(value) == TYPE_MODULE;
}

static bool is_singleton(ruby_value module)
{
    return ruby_type(module) == TYPE_CLASS && rb.class_real(module) != module;
}

static ruby_value attached_object(ruby_value singleton)
{
    return rb.class_attached_object ? rb.class_attached_object(singleton)
                                    : rb.attr_get(singleton, attached_id);
}

/* Ruby would show an address for what has no name. That would differ from run to run. */
static const char *module_name(ruby_value module)
{
    const char *name = is_module(module) ? text_of(rb.mod_name(module)) : NULL;
    if (!name)
        return ruby_type(module) == TYPE_MODULE ? "#<Module>" : "#<Class>";
    const char *inner = strncmp(name, "#<", 2) ? NULL : strstr(name, ">::");
    return inner ? inner + strlen(">::") : name;
}

const char *ruby_method_name(ruby_id id)
{
    const char *name = id ? rb.id2name(id) : NULL;
    return name ? name : "?";
}

static void format_method(char *name, ruby_value owner, const char *method)
{
    if (!is_singleton(owner))
        snprintf(name, NAME_LIMIT, "%s#%s", module_name(owner), method);
    else if (is_module(attached_object(owner)))
        snprintf(name, NAME_LIMIT, "%s.%s", module_name(attached_object(owner)), method);
    else
        snprintf(name, NAME_LIMIT, "#<%s>.%s", module_name(rb.class_real(owner)), method);
}

static void locate(ruby_value iseq, struct definition_request *request)
{
    const char *path = text_of(rb.profile_frame_absolute_path(iseq));
    if (!path)
        path = text_of(rb.profile_frame_path(iseq));
    request->module = path ? path : "?";
    request->source = request->module[0] == '/' ? path : NULL;
    request->line = ruby_small_integer(rb.profile_frame_first_lineno(iseq));
}

/* Events do not tell an accessor from a method in C. But defining one makes the symbol of its
 * variable, and a plain object has few other methods in C than those that every object has. */
static bool is_accessor(ruby_value self, const char *owner, const char *name)
{
    char variable[NAME_LIMIT] = "@";
    size_t length = strspn(name, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_");
    if (ruby_type(self) != TYPE_OBJECT || !length || length >= sizeof variable ||
        (name[length] && name[length] != '=') || !strcmp(owner, "Kernel") ||
        !strcmp(owner, "BasicObject") || !strcmp(owner, "Enumerable"))
        return false;
    memcpy(variable + 1, name, length);
    return rb.check_id_cstr(variable, (long)length + 1, rb.usascii_encoding());
}

static enum calibration_loop cost_kind(ruby_value iseq, const char *name)
{
    if (iseq)
        return LOOP_MANAGED;
    return ispunct((unsigned char)name[0]) && name[0] != '_' ? LOOP_OPERATOR : LOOP_BUILT_IN;
}

bool ruby_starts_ractor(ruby_value owner, ruby_id id)
{
    return id == new_id && owner == ruby_class_of(*rb.ractor_class);
}

static union key_value describe(ruby_value self, ruby_value owner, ruby_id id, ruby_value iseq)
{
    char name[NAME_LIMIT];
    const char *short_name = ruby_method_name(id);
    if (!iseq && ruby_is_operator(module_name(owner), short_name))
        return (union key_value){.flags = METHOD_IS_OPERATOR};
    format_method(name, owner, short_name);
    struct definition_request request = {.name = name, .module = BUILT_IN_MODULE};
    if (iseq)
        locate(iseq, &request);

    enum calibration_loop kind = cost_kind(iseq, short_name);
    /* While it is hooked, an accessor goes the slow way of a first call every time. */
    if (!iseq && is_accessor(self, module_name(owner), short_name)) {
        kind = LOOP_ACCESSOR;
        if (costs_ps[kind] > costs_ps[LOOP_BUILT_IN])
            request.unseen_cost_ps = costs_ps[kind] - costs_ps[LOOP_BUILT_IN];
    }

    bool constructs = agent.options & ADAPTER_ALLOCATIONS && owner == *rb.class_class &&
                      (id == new_id || !strcmp(short_name, "allocate"));
    return (union key_value){
        .function = session_define(request, costs_ps[kind]),
        .flags = (constructs ? METHOD_CONSTRUCTS : 0) |
                 (ruby_starts_ractor(owner, id) ? METHOD_STARTS_RACTOR : 0) |
                 (ruby_may_add_hook(name) ? METHOD_ADDS_HOOK : 0) |
                 (!iseq && !strcmp(name, "Thread#name=") ? METHOD_NAMES_THREAD : 0),
    };
}

union key_value ruby_methods_add(struct ruby_cache *cache, ruby_value self, ruby_value owner,
                                 ruby_id id, ruby_value iseq)
{
    if (!owner)
        return (union key_value){0};
    agent.begin_own_work();
    union key_value value = describe(self, owner, id, iseq);
    struct key_slot *slot = key_table_add(&cache->methods, (struct key){owner, id, iseq});
    if (slot)
        slot->pointer = value.pointer;
    agent.end_own_work();
    return value;
}

union key_value ruby_methods_add_entered(struct ruby_cache *cache, const struct ruby_frame *frame)
{
    ruby_id id = 0;
    ruby_value owner = 0;
    rb.frame_method_id_and_class(&id, &owner);
    union key_value value = ruby_methods_find(cache, frame->self, owner, id, frame->iseq);
    struct key_slot *slot =
        ruby_frame_kind(frame) == FRAME_METHOD
            ? key_table_add(&cache->methods, (struct key){ruby_frame_entry(frame), 0, frame->iseq})
            : NULL;
    if (slot)
        slot->pointer = value.pointer;
    return value;
}

bool ruby_methods_find_frame(struct ruby_cache *cache, const struct ruby_frame *frame,
                             uint32_t *function)
{
    uint32_t kind = ruby_frame_kind(frame);
    bool is_in_ruby = kind == FRAME_METHOD || *frame->ep & FRAME_DEFINED_METHOD;
    if (!is_in_ruby && (kind != FRAME_C_METHOD || agent.options & ADAPTER_NO_C_METHODS))
        return false;
    struct ruby_trace about = {.event = ON_CALL, .cfp = frame};
    rb.tracearg_method_id(&about); /* fills in the class and the id */
    if (!about.id)
        return false;
    *function =
        ruby_methods_find(cache, frame->self, about.klass, about.id, is_in_ruby ? frame->iseq : 0)
            .function;
    return true;
}

uint32_t ruby_creation_function(struct ruby_cache *cache, ruby_value klass)
{
    struct key key = {.first = klass};
    struct key_slot *slot = key_table_find(&cache->creations, key);
    if (slot)
        return slot->function;

    agent.begin_own_work();
    struct definition_request request = {
        .type = DEFINITION_OBJ_NEW,
        .module = BUILT_IN_MODULE,
        .name = module_name(rb.class_real(klass)),
        .always_timed = true,
    };
    uint32_t function = session_define(request, 0);
    slot = key_table_add(&cache->creations, key);
    if (slot)
        slot->function = function;
    agent.end_own_work();
    return function;
}

const char *ruby_class_name(struct ruby_cache *cache, ruby_value klass)
{
    struct key key = {.first = klass};
    struct key_slot *slot = key_table_find(&cache->class_names, key);
    if (slot)
        return slot->pointer;

    ruby_value named = klass;
    if (is_singleton(klass))
        named = is_module(attached_object(klass)) ? attached_object(klass) : rb.class_real(klass);
    const char *name = session_intern(module_name(named));
    slot = klass ? key_table_add(&cache->class_names, key) : NULL;
    if (slot)
        slot->pointer = (void *)name;
    return name;
}
