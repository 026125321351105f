#include "runtimes/ruby/methods.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

#include "runtimes/ruby/ractors.h"
#include "runtimes/session.h"

enum {
    NAME_LIMIT = 1024
};

struct key_table ruby_methods;
static struct key_table creations, class_names;
static uint32_t costs_ps[LOOP_COUNT];
static ruby_id attached_id;

void ruby_methods_prepare(void)
{
    attached_id = rb.intern("__attached__");
    ruby_methods_forget();
}

void ruby_methods_set_costs(const struct calibration *plain, const struct calibration *hooked)
{
    for (unsigned loop = 0; loop < LOOP_COUNT; loop++)
        costs_ps[loop] = calibration_cost_ps(plain, hooked, loop);
}

void ruby_methods_forget(void)
{
    key_table_clear(&ruby_methods, NULL);
    key_table_clear(&creations, NULL);
    key_table_clear(&class_names, NULL);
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

static enum calibration_loop cost_kind(struct ruby_method method, const char *name)
{
    if (method.iseq)
        return LOOP_MANAGED;
    return ispunct((unsigned char)name[0]) && name[0] != '_' ? LOOP_OPERATOR : LOOP_BUILT_IN;
}

static struct key_slot describe(struct ruby_method method)
{
    char name[NAME_LIMIT];
    const char *short_name = ruby_method_name(method.id);
    format_method(name, method.owner, short_name);
    if (!strcmp(name, "Ractor.new"))
        ruby_before_new_ractor();

    struct definition_request request = {.name = name, .module = BUILT_IN_MODULE};
    if (method.iseq)
        locate(method.iseq, &request);
    bool constructs = method.owner == *rb.class_class &&
                      (!strcmp(short_name, "new") || !strcmp(short_name, "allocate"));
    return (struct key_slot){
        .key = ruby_method_key(method),
        .function = session_define(request, costs_ps[cost_kind(method, short_name)]),
        .flags = constructs && agent.options & ADAPTER_ALLOCATIONS ? METHOD_CONSTRUCTS : 0,
    };
}

const struct key_slot *ruby_methods_add(struct ruby_method method)
{
    static const struct key_slot unmeasured;
    if (!method.owner)
        return &unmeasured;

    agent.begin_own_work();
    struct key_slot description = describe(method);
    struct key_slot *slot = key_table_add(&ruby_methods, description.key);
    if (slot)
        *slot = description;
    agent.end_own_work();
    return slot ? slot : &unmeasured;
}

uint32_t ruby_creation_function(ruby_value klass)
{
    struct key key = {.first = klass};
    struct key_slot *slot = key_table_find(&creations, key);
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
    slot = key_table_add(&creations, key);
    if (slot)
        slot->function = function;
    agent.end_own_work();
    return function;
}

const char *ruby_class_name(ruby_value klass)
{
    struct key key = {.first = klass};
    struct key_slot *slot = key_table_find(&class_names, key);
    if (slot)
        return slot->pointer;

    ruby_value named = klass;
    if (is_singleton(klass))
        named = is_module(attached_object(klass)) ? attached_object(klass) : rb.class_real(klass);
    const char *name = session_intern(module_name(named));
    slot = klass ? key_table_add(&class_names, key) : NULL;
    if (slot)
        slot->pointer = (void *)name;
    return name;
}
