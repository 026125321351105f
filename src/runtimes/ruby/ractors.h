/*
 * Ractors run in parallel, and each has its own list of hooks. So the adapter keeps its state for
 * each, and adds its hooks to each as it starts. A program that makes none has just the main one.
 */
#pragma once

#include "runtimes/ruby/fibers.h"
#include "runtimes/session.h"

struct ruby_ractor {
    unsigned session; /* that the rest belongs to */
    int countdown;
    /* The fiber of the last event, or NULL to send the next event down the slow path. One
     * comparison with it notices every change of thread or fiber. */
    const struct ruby_context *expected_fiber;
    /* Its threads may move from one system thread to another, between any two events. */
    bool has_moving_threads;
    bool is_naming_thread; /* the last event was a call of Thread#name= */
    ruby_hook *added[2];   /* its hooks, which a later session has to replace */
    struct ruby_fibers fibers;
    struct ruby_cache cache;
    /* The obj-new call that is open: see calls.c. */
    struct {
        const struct ruby_context *fiber; /* NULL if there is none */
        ruby_value unreported_class;
        uint32_t function;
    } creation;
};

struct ruby_hooks {
    ruby_hook *on_event, *on_heap_event;
    uint32_t events, heap_events;
};

/* In the main Ractor: adds the hooks there, and from now on to each Ractor that starts. */
void ruby_ractors_hook(struct ruby_hooks hooks, bool has_others);
/* Acts on the calling Ractor. */
void ruby_ractors_unhook(void);
/* To be called before a Ractor is made. */
void ruby_ractors_expect_another(void);

bool ruby_in_main_ractor(void);
/* NULL if the Ractor is not measured in this session. */
struct ruby_ractor *ruby_ractor_current(void);

/* The hook of ordinary events is given its Ractor, disguised as a small integer. */
static inline struct ruby_ractor *ruby_ractor_of_hook(ruby_value data)
{
    return (struct ruby_ractor *)(data - 1);
}

/* For that hook to call first. Returns whether the event should be recorded. */
bool ruby_ractor_poll(struct ruby_ractor *ractor);

static inline bool ruby_ractor_is_measured(struct ruby_ractor *ractor)
{
    return __builtin_expect(--ractor->countdown >= 0 && ractor->session == session_number, true) ||
           ruby_ractor_poll(ractor);
}
