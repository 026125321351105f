/* Tells why a thread waited, from the system call and from the library functions that led to it. */
#pragma once

#include "profile/waits.h"
#include "record/waits/found.h"

struct reason {
    enum wait_reason reason;
    const char *noun; /* what the object is, such as "mutex"; or NULL */
};

/* What the name of a library's function says of a wait under it. Returns false if nothing. */
bool reasons_of_function(const char *name, struct reason *reason);
/* Whether the name of a function of the program's own says that it waits for a lock, as
 * `LockAcquire` and `lock_wait_suspend` do. Databases build their locks on latches and conditions.
 */
bool reasons_names_own_lock(const char *name);
/* Whether it is a lock that the thread which has taken it must give up, unlike a semaphore. */
bool reasons_has_owner(struct reason reason);
/* `of_stack` is what the outermost function that says anything has said, or NULL. `symbol` is the
 * variable that holds the futex, or NULL. */
struct reason reasons_decide(const struct found_cause *cause, const struct reason *of_stack,
                             const char *runtime, const char *symbol);
