/* The long path of the hooks in native code. Frames are matched to events by stack pointer. */
#include "agent/adapter.h"
#include "agent/calls.h"
#include "agent/requests.h"
#include "agent/stacks.h"
#include "agent/syscalls.h"

enum {
    MAX_TAIL_FRAMES = 8
};

/* Called by hooks.S. */
void native_enter(uint32_t function, const uint64_t *sp);
void native_return(uint64_t sp);
void native_event(struct registers *registers);

/*
 * Closes the calls that an entry at this depth shows to be over: they left by a tail jump into code
 * with no hooks. Returns true if the entry is a tail call from the frame that is left on top.
 */
static bool settle_before_entry(struct lane *lane, uint32_t function, struct call_site site)
{
    stacks_unwind(lane, site.sp);
    while (frame_sp(lane->top) == site.sp && lane->top->return_address != site.return_address)
        calls_close_slowly(lane, NULL);
    if (frame_sp(lane->top) == site.sp && lane_node(lane)->function == function)
        calls_close_slowly(lane, NULL);
    if (frame_sp(lane->top) != site.sp)
        return false;

    /* In a long chain of tail calls each new one ends the last, so that frames do not pile up. */
    if (lane->top - lane->frames > MAX_TAIL_FRAMES &&
        frame_sp(lane->top - MAX_TAIL_FRAMES) == site.sp) {
        struct node *last = lane_node(lane);
        calls_close_slowly(lane, NULL);
        lane_move_to(lane, last);
    }
    return true;
}

ALWAYS_INLINE void enter(struct lane *lane, uint32_t function, struct call_site site)
{
    if (unlikely(!function))
        return;
    bool tail_call =
        unlikely(site.sp >= lane->top->sp) && settle_before_entry(lane, function, site);
    struct node *node = tree_callee(lane, lane_node(lane), function);
    if (likely(node))
        calls_open(lane, node, site, 0, tail_call);
}

ALWAYS_INLINE void leave(struct lane *lane, uint64_t sp, const struct registers *registers)
{
    if (unlikely(frame_sp(lane->top) < sp))
        stacks_unwind(lane, sp);
    while (frame_sp(lane->top) == sp)
        calls_close(lane, registers);
}

void native_enter(uint32_t function, const uint64_t *sp)
{
    struct lane *lane = lane_claim(agent_thread());
    if (likely(lane)) {
        enter(lane, function, (struct call_site){(uint64_t)sp, *sp, NULL});
        lane_release(lane);
    }
}

void native_return(uint64_t sp)
{
    struct lane *lane = lane_claim(agent_thread());
    if (likely(lane)) {
        leave(lane, sp, NULL);
        lane_release(lane);
    }
}

static void probe(struct registers *registers)
{
    uint32_t argument = (uint32_t)registers->argument;
    if (argument == PROBE_LOADER)
        requests_ask(agent_thread(), REQUEST_MODULES, 0, 0);
    else if (argument >= PROBE_TRIGGER)
        adapter_trigger(argument - PROBE_TRIGGER, registers);
    else
        observe_probe(argument, registers);
}

static void control_flow(const struct registers *registers)
{
    uint64_t sp = registers_sp(registers);
    struct lane *lane = lane_mark_and_claim();
    if (!lane)
        return;
    if (registers->event == EVENT_ENTER)
        enter(lane, (uint32_t)registers->argument,
              (struct call_site){sp, *(const uint64_t *)sp, registers});
    else if (registers->event == EVENT_RETURN)
        leave(lane, sp, registers);
    else
        lane = stacks_jump(lane, sp, (unsigned)registers->argument);
    lane_release(lane);
}

void native_event(struct registers *registers)
{
    switch (registers->event) {
    case EVENT_BEFORE_SYSCALL:
        syscalls_before(registers);
        break;
    case EVENT_AFTER_SYSCALL:
        syscalls_after(registers);
        break;
    case EVENT_PROBE:
        probe(registers);
        break;
    default:
        control_flow(registers);
    }
}
