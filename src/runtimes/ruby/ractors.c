/*
 * A hook can be added only from inside its Ractor, and Ruby has no event for a Ractor's start. But
 * every version sets up the new Ractor's standard streams on the Ractor's own thread, before any of
 * its code runs, and asks isatty about each. The adapter stands in for that function in Ruby's
 * table of imports. At that point Ruby holds its global lock and is allocating, so adding a hook is
 * safe.
 */
#include "runtimes/ruby/ractors.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "runtimes/imports.h"
#include "runtimes/ruby/operators.h"
#include "runtimes/ruby/quick_allocation.h"

static struct ruby_hooks hooks;
static bool is_hooked;
static void *storage_key;
static const struct ruby_ractor_header *main_header;

static struct ruby_ractor_header *current_header(void)
{
    return ruby_thread_of(rb.thread_current())->ractor;
}

bool ruby_in_main_ractor(void)
{
    return current_header()->id == MAIN_RACTOR_ID;
}

struct ruby_ractor *ruby_ractor_current(void)
{
    struct ruby_ractor *ractor = rb.ractor_local_storage_ptr(storage_key);
    return ractor && ractor->session == session_number ? ractor : NULL;
}

/* Storage of this kind has no write barrier, so Ruby marks it in every collection, and once more in
 * the pause that ends the marking. All Ractors are stopped then. */
static void on_mark(void *ractor)
{
    ruby_cache_clear(&((struct ruby_ractor *)ractor)->cache);
}

static void reset(struct ruby_ractor *ractor)
{
    ruby_fibers_release(&ractor->fibers);
    ruby_cache_release(&ractor->cache);
    *ractor = (struct ruby_ractor){0};
}

static void on_free(void *ractor)
{
    reset(ractor);
    free(ractor);
}

/* Up to 3.4, whichever Ractor changes its hooks last decides which events are raised in all. So
 * before a new one adds any, it takes over the main one's set of events, the program's own
 * included. */
static void inherit_events(void)
{
    current_header()->hooked_events |= main_header->hooked_events;
}

static bool has_moving_threads(bool is_main)
{
    const char *setting = getenv("RUBY_MN_THREADS");
    return ruby_is_at_least(3, 3) && (!is_main || (setting && *setting == '1'));
}

/* For a Ractor that is new, or whose hooks are those of an earlier session. */
static void adopt(void)
{
    struct ruby_ractor *ractor = rb.ractor_local_storage_ptr(storage_key);
    if (!ractor) {
        if (!(ractor = calloc(1, sizeof *ractor)))
            return;
        rb.ractor_local_storage_ptr_set(storage_key, ractor);
    }
    bool is_main = ruby_in_main_ractor();
    for (size_t i = 0; i < sizeof ractor->added / sizeof *ractor->added; i++)
        if (ractor->added[i] && !is_main)
            rb.remove_event_hook(ractor->added[i]);
    reset(ractor);
    ractor->session = session_number;
    ractor->has_moving_threads = has_moving_threads(is_main);

    /* From 4.0 the hooks of the heap's events serve all Ractors. */
    bool is_on_its_own = !ruby_is_at_least(4, 0);
    if (is_on_its_own && !is_main)
        inherit_events();
    if (is_on_its_own || is_main)
        ruby_hook_add(ractor->added[0] = hooks.on_heap_event, hooks.heap_events, rb.version.nil);
    ruby_hook_add(ractor->added[1] = hooks.on_event, hooks.events, (ruby_value)ractor + 1);
}

static int on_isatty(int fd)
{
    if (is_hooked && rb.native_thread_p() && !ruby_ractor_current() && !session_finished()) {
        int error = errno;
        agent.begin_own_work();
        adopt();
        agent.end_own_work();
        errno = error;
    }
    return isatty(fd);
}

bool ruby_ractor_poll(struct ruby_ractor *ractor)
{
    if (session_poll(&ractor->countdown))
        return false;
    ruby_operators_check_hooks();
    if (ractor->session == session_number)
        return true;
    if (is_hooked)
        adopt();
    return false;
}

/*
 * The events of the heap that can crash Ruby once it has several Ractors. Before 3.3 a new Ractor
 * allocates before it has a stack, and any of them reads that stack. In 3.4, Ruby has been seen to
 * use a freed object when allocations are hooked while other Ractors collect garbage.
 */
static uint32_t unsafe_events(void)
{
    if (!ruby_is_at_least(3, 3))
        return hooks.heap_events;
    return ruby_is_at_least(3, 4) && !ruby_is_at_least(4, 0) ? hooks.heap_events & ON_NEW_OBJECT
                                                             : 0;
}

static void give_up_unsafe_events(void)
{
    session_note(
        unsafe_events() == ON_NEW_OBJECT
            ? "Allocations were measured only up to the first Ractor.new, after which their "
              "hook can crash this version of Ruby."
            : "Collections and allocations were measured only up to the first Ractor.new, "
              "after which their hooks can crash this version of Ruby.");
    hooks.heap_events &= ~unsafe_events();
}

void ruby_ractors_expect_another(void)
{
    ruby_operators_give_up();
    if (!unsafe_events())
        return;
    give_up_unsafe_events();
    rb.remove_event_hook(hooks.on_heap_event);
    ruby_hook_add(hooks.on_heap_event, hooks.heap_events, rb.version.nil);
}

void ruby_ractors_hook(struct ruby_hooks wanted, bool has_others)
{
    static const struct ruby_storage_type storage_type = {on_mark, on_free};
    if (!storage_key) {
        storage_key = rb.ractor_local_storage_ptr_newkey(&storage_type);
        if (!imports_replace(rb.thread_current, "isatty", on_isatty))
            session_note("Only Ruby's main Ractor was measured.");
    }
    main_header = current_header();
    hooks = wanted;
    if (has_others)
        ruby_operators_give_up();
    if (unsafe_events() && has_others)
        give_up_unsafe_events();
    if (unsafe_events())
        hooks.events |= ON_CALL; /* to see Ractor.new */
    adopt();
    ruby_quick_allocation_restore(hooks.heap_events);
    is_hooked = true;
}

/* Other Ractors keep their hooks, which do nothing from now on. Removing them would turn off the
 * program's own events: see inherit_events. */
void ruby_ractors_unhook(void)
{
    if (!is_hooked || !ruby_in_main_ractor())
        return;
    is_hooked = false;
    ruby_operators_restore();
    rb.remove_event_hook(hooks.on_event);
    rb.remove_event_hook(hooks.on_heap_event);
}
