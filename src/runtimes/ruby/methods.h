/*
 * Names Ruby's methods and classes, and remembers the agent's number for each.
 *
 * The keys are addresses of classes and of compiled code. Keeping those objects alive or in place
 * would show in the program, so the cache is emptied instead whenever the collector has finished
 * marking: only after that can an address come to mean something else. Nothing here allocates a
 * Ruby object, so it may be used in any hook.
 */
#pragma once

#include "runtimes/calibration.h"
#include "runtimes/key_table.h"
#include "runtimes/ruby/api.h"

struct ruby_method {
    ruby_value owner;
    ruby_id id;
    ruby_value iseq; /* 0 if it is written in C */
};

enum {
    METHOD_CONSTRUCTS = 1
}; /* in a slot's flags: Class#new or Class#allocate */

extern struct key_table ruby_methods;

/* Begins a session. */
void ruby_methods_prepare(void);
void ruby_methods_set_costs(const struct calibration *plain, const struct calibration *hooked);
void ruby_methods_forget(void);
const struct key_slot *ruby_methods_add(struct ruby_method method);

/* The method that a call or return event is about. */
static inline struct ruby_method ruby_method_of(const struct ruby_trace *trace)
{
    struct ruby_method method = {trace->klass, trace->id, 0};
    if (!method.owner)
        rb.frame_method_id_and_class(&method.id, &method.owner);
    if (trace->event & (ON_CALL | ON_RETURN))
        method.iseq = trace->cfp->iseq;
    return method;
}

static inline struct key ruby_method_key(struct ruby_method method)
{
    return (struct key){method.owner, method.id, method.iseq};
}

static inline const struct key_slot *ruby_methods_find(struct ruby_method method)
{
    const struct key_slot *slot = key_table_find(&ruby_methods, ruby_method_key(method));
    return __builtin_expect(slot != NULL, true) ? slot : ruby_methods_add(method);
}

/* The obj-new row of a class. */
uint32_t ruby_creation_function(ruby_value klass);

/* For probes. A singleton class goes by the name of its class or module. */
const char *ruby_class_name(ruby_value klass);
const char *ruby_method_name(ruby_id id);
