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

static void add_address(struct event_code *code, uint64_t address)
{
    size_t i = 0;
    while (i < MAX_DELIVERY_FUNCTIONS && code->delivery[i] && code->delivery[i] != address)
        i++;
    if (i < MAX_DELIVERY_FUNCTIONS &&
        (address < code->adapter_start || address >= code->adapter_end))
        code->delivery[i] = address;
}

void delivery_describe(void (*run)(enum calibration_loop), struct event_code code)
{
    struct agent_api silent = agent;
    at_entry = at_return = (struct backtrace){0};
    outermost_frame = (uintptr_t)__builtin_frame_address(0);
    describing_thread = pthread_self();
    agent.enter = on_enter;
    agent.leave = on_leave;
    run(LOOP_MANAGED);
    agent.enter = silent.enter;
    agent.leave = silent.leave;
    if (!at_entry.is_whole || !at_return.is_whole)
        return;

    size_t loop_depth = 1;
    while (loop_depth < at_entry.depth && loop_depth < at_return.depth &&
           at_entry.addresses[at_entry.depth - loop_depth] ==
               at_return.addresses[at_return.depth - loop_depth])
        loop_depth++;
    code.adapter_start = (uintptr_t)adapter_start_address;
    code.adapter_end = (uintptr_t)adapter_end_address;
    code.loop[1] = at_entry.addresses[at_entry.depth - loop_depth];
    for (size_t i = 0; i + loop_depth < at_entry.depth; i++)
        add_address(&code, at_entry.addresses[i]);
    for (size_t i = 0; i + loop_depth < at_return.depth; i++)
        add_address(&code, at_return.addresses[i]);
    agent.describe_events(&code);
}
