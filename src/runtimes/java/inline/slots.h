/*
 * How a probe finds its thread's record: in a *slot* that is chosen by the Java thread's id and
 * names its owner. A thread that owns no slot, or has closed it, takes the slow way.
 *
 * A probe's time is mostly that of the chain of loads that leads to its edge, so a slot also caches
 * the top frame's row. The probes keep it up to date. Other code that opens or closes a call must
 * have it forgotten. The stubs of --native cannot, so with them the cache is not read.
 */
#pragma once

#include "segment/thread.h"

enum {
    /* The JIT takes the low 16 bits of an id with one instruction. */
    SLOT_COUNT = 1 << 16
};

/* Its owner writes it at each call, so each has a cache line. */
struct slot {
    _Alignas(64) _Atomic uint64_t owner; /* the Java thread's id, while the slot is open */
    struct thread *record;
    struct edge *row;          /* the top frame's, or one with no edges */
    _Atomic unsigned taken_in; /* the session in which a thread has it; it may be closed */
};

_Static_assert(offsetof(struct slot, owner) == 0, "CalltimeProbes.java reads it there");

extern struct slot *slots;

/* Makes them, once. Returns false if there is no memory. */
bool slots_make(void);
/* Threads can take slots only between the two. The end closes them all. */
void slots_begin(void);
void slots_end(void);
/* False where every call must reach the agent, as under --time-all or a D script. */
bool slots_are_used(void);

/* The calling system thread now runs the Java thread with this id; none if it is 0. */
void slots_bind(uint64_t java_id);
/* The same, with a record that need not be the agent's. */
void slots_bind_to(uint64_t java_id, struct thread *record);
/* Whether the calling thread's next probes may pass the adapter by. They may after a bind. */
void slots_allow(bool is_allowed);
/* The calling thread's top frame has changed, so its next probe must take the slow way. */
void slots_forget_row(void);
