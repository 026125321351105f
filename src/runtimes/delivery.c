/*
 * The functions that deliver an event are found by unwinding the stack at the entry of a call and
 * at its return. From the outside in, the two stacks are the same as far as the interpreter's loop,
 * which raises the two events in different places. What lies further in is there only for events.
 */
#include "runtimes/delivery.h"

#include <pthread.h>
#include <unwind.h>

#include "runtimes/session.h"

enum {
    MAX_FRAMES = 48
};

/* The linker defines these. */
extern const char adapter_start_address[] __asm__("__ehdr_start")
    __attribute__((visibility("hidden")));
extern const char adapter_end_address[] __asm__("etext") __attribute__((visibility("hidden")));

/* An address in each frame's function, the innermost first. */
struct backtrace {
    uint64_t addresses[MAX_FRAMES];
    size_t depth;
    bool is_whole;
};

static struct backtrace at_entry, at_return;
static uintptr_t outermost_frame;
static size_t loop_depth; /* the frames from there up to and including the interpreter's loop */
static pthread_t describing_thread;

static _Unwind_Reason_Code add_frame(struct _Unwind_Context *context, void *argument)
{
    struct backtrace *backtrace = argument;
    backtrace->is_whole = _Unwind_GetCFA(context) > outermost_frame;
    if (backtrace->is_whole || backtrace->depth == MAX_FRAMES)
        return _URC_END_OF_STACK;
    backtrace->addresses[backtrace->depth++] = _Unwind_GetIP(context) - 1;
    return _URC_NO_REASON;
}

/* The entry that is kept is the last one before the first return, so both are of one call. */
static void unwind(struct backtrace *backtrace)
{
    if (!pthread_equal(pthread_self(), describing_thread) || at_return.depth)
        return;
    backtrace->depth = 0;
    _Unwind_Backtrace(add_frame, backtrace);
}

static void on_enter(uint32_t function)
{
    (void)function;
    unwind(&at_entry);
}

static void on_leave(uint32_t function)
{
    (void)function;
    unwind(&at_return);
}

/* Returns whether both stacks are whole. */
static __attribute__((noinline)) bool unwind_in(void (*run)(enum calibration_loop),
                                                enum calibration_loop loop)
{
    struct agent_api silent = agent;
    at_entry = at_return = (struct backtrace){0};
    outermost_frame = (uintptr_t)__builtin_frame_address(0);
    describing_thread = pthread_self();
    agent.enter = on_enter;
    agent.leave = on_leave;
    run(loop);
    agent.enter = silent.enter;
    agent.leave = silent.leave;
    return at_entry.is_whole && at_return.is_whole;
}

static bool contains(const uint64_t *addresses, size_t count, uint64_t address)
{
    while (count && addresses[count - 1] != address)
        count--;
    return count;
}

/* Adds to a list the frames inside the interpreter's loop, but for those of `except`. */
static void add_inner_frames(uint64_t *list, size_t room, const struct backtrace *backtrace,
                             const struct backtrace *except)
{
    size_t count = 0;
    while (count < room && list[count])
        count++;
    for (size_t i = 0; i + loop_depth < backtrace->depth && count < room; i++) {
        uint64_t address = backtrace->addresses[i];
        bool is_own =
            address >= (uintptr_t)adapter_start_address && address < (uintptr_t)adapter_end_address;
        if (!is_own && !contains(list, count, address) &&
            !(except && contains(except->addresses, except->depth, address)))
            list[count++] = address;
    }
}

bool delivery_find(struct event_code *code, void (*run)(enum calibration_loop), const void *helper)
{
    *code = (struct event_code){.delivery = {(uintptr_t)helper},
                                .adapter_start = (uintptr_t)adapter_start_address,
                                .adapter_end = (uintptr_t)adapter_end_address};
    if (!unwind_in(run, LOOP_MANAGED))
        return false;
    loop_depth = 1;
    while (loop_depth < at_entry.depth && loop_depth < at_return.depth &&
           at_entry.addresses[at_entry.depth - loop_depth] ==
               at_return.addresses[at_return.depth - loop_depth])
        loop_depth++;
    add_inner_frames(code->delivery, MAX_DELIVERY_FUNCTIONS, &at_entry, NULL);
    add_inner_frames(code->delivery, MAX_DELIVERY_FUNCTIONS, &at_return, NULL);
    return true;
}

void delivery_find_detours(struct event_code *code, void (*run)(enum calibration_loop),
                           enum calibration_loop loop)
{
    if (!unwind_in(run, LOOP_BUILT_IN))
        return;
    struct backtrace direct = at_entry;
    if (unwind_in(run, loop))
        add_inner_frames(code->detours, MAX_DETOURS, &at_entry, &direct);
}
