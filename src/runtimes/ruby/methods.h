/*
 * Names Ruby's methods and classes, and remembers the agent's number for each.
 *
 * The keys are addresses of classes and of compiled code. Keeping those objects alive or in place
 * would show in the program, so a cache is emptied instead whenever the garbage collector marks:
 * only after that can an address come to mean something else. Nothing here allocates a Ruby object,
 * so it may be used in any hook.
 */
#pragma once

#include "runtimes/calibration.h"
#include "runtimes/key_table.h"
#include "runtimes/ruby/api.h"

/* Each Ractor has its own, so that a look-up needs no lock. */
struct ruby_cache {
    struct key_table methods, creations, class_names;
};

enum method_flag {
    METHOD_CONSTRUCTS = 1, /* Class#new or Class#allocate, with --allocations */
    METHOD_STARTS_RACTOR = 2,
    METHOD_IS_OPERATOR = 4, /* see operators.h */
    METHOD_ADDS_HOOK = 8,
    METHOD_NAMES_THREAD = 16,
};

void ruby_cache_clear(struct ruby_cache *cache);
void ruby_cache_release(struct ruby_cache *cache);

/* Begins a session. */
void ruby_methods_prepare(void);
void ruby_methods_set_costs(const struct calibration *plain, const struct calibration *hooked);

/* A method is its owner, its name and its code. `iseq` is 0 if it is written in C. `self` is
 * a receiver of it, or 0. */
union key_value ruby_methods_add(struct ruby_cache *cache, ruby_value self, ruby_value owner,
                                 ruby_id id, ruby_value iseq);

static inline union key_value ruby_methods_find(struct ruby_cache *cache, ruby_value self,
                                                ruby_value owner, ruby_id id, ruby_value iseq)
{
    const struct key_slot *slot = key_table_find(&cache->methods, (struct key){owner, id, iseq});
    return __builtin_expect(slot != NULL, true) ? (union key_value){.pointer = slot->pointer}
                                                : ruby_methods_add(cache, self, owner, id, iseq);
}

union key_value ruby_methods_add_entered(struct ruby_cache *cache, const struct ruby_frame *frame);

/* The method whose frame has just been pushed, where the event does not name it. Its method entry
 * stands for its owner and its name, which saves asking Ruby for those. */
static inline union key_value ruby_methods_find_entered(struct ruby_cache *cache,
                                                        const struct ruby_frame *frame)
{
    const struct key_slot *slot =
        key_table_find(&cache->methods, (struct key){ruby_frame_entry(frame), 0, frame->iseq});
    return __builtin_expect(slot != NULL, true) ? (union key_value){.pointer = slot->pointer}
                                                : ruby_methods_add_entered(cache, frame);
}

/* Returns false if the frame is not that of a method whose calls are hooked. */
bool ruby_methods_find_frame(struct ruby_cache *cache, const struct ruby_frame *frame,
                             uint32_t *function);
bool ruby_starts_ractor(ruby_value owner, ruby_id id);

/* The obj-new row of a class. */
uint32_t ruby_creation_function(struct ruby_cache *cache, ruby_value klass);

/* For probes. A singleton class goes by the name of its class or module. */
const char *ruby_class_name(struct ruby_cache *cache, ruby_value klass);
const char *ruby_method_name(ruby_id id);
