#include "runtimes/ruby/ractors.h"

#include "runtimes/ruby/api.h"
#include "runtimes/session.h"

static void *ractor_key;
static void (*remove_heap_hooks)(void);

void ruby_ractors_prepare(void (*unhook_heap)(void))
{
    remove_heap_hooks = unhook_heap;
    if (!ractor_key)
        ractor_key = rb.ractor_local_storage_ptr_newkey(NULL);
    rb.ractor_local_storage_ptr_set(ractor_key, &ractor_key);
}

bool ruby_in_main_ractor(void)
{
    return rb.ractor_local_storage_ptr(ractor_key) != NULL;
}

void ruby_before_new_ractor(void)
{
    session_note("Only Ruby's main Ractor was measured.");
    if (rb.version.major == 3 && rb.version.minor < 3) {
        remove_heap_hooks();
        session_note("Collections and allocations were measured only up to the first Ractor.new, "
                     "after which their hooks can crash this version of Ruby.");
    }
}
