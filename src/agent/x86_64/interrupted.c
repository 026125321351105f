#include "agent/tasks/interrupted.h"

#include <signal.h>

#include "agent/calls/edge_cache.h"
#include "agent/observe.h"
#include "agent/tasks/patching.h"
#include "agent/tasks/signals.h"
#include "segment/stubs.h"
#include "segment/x86_64/templates.h"

enum {
    HOOK_CALL_BYTES = 6,
    DETOUR_CALL_END = 3 + HOOK_CALL_BYTES,
    TRAMPOLINE_BYTES = 9,
    JUMP = 0xe9,
    JUMP_BYTES = 5,
    ISLAND_REACH = 130,
    TRAP_FLAG = 0x100,
    OVERFLOW_FLAG = 0x800
};

/* The kernel ignores these words of a context, so they carry what the detour must know. */
enum {
    KEPT_REAL_PC,
    KEPT_SHOWN_PC,
    KEPT_ALIAS_SP
};

#pragma GCC visibility push(hidden)
/* From hooks.S: the stretches of hooks in which the record is not marked as busy. */
extern const struct hook_edge {
    uint64_t start, end;
    enum {
        ARRIVED,
        ARRIVED_WITH_FLAGS,
        LEAVING,
        UNBLOCKED
    } kind;
} hook_edges[], hook_edges_end[];

extern const char signal_entry_marked[], bare_detour[];

void interrupted_resume(ucontext_t *context, bool marked_busy);
#pragma GCC visibility pop

/* The program has moved an address from one context to another, as a scheduler of its own does. So
 * any handler may now return to an address that an earlier one was shown. */
static bool swaps_contexts;

uint64_t interrupted_pc(const ucontext_t *context)
{
    return (uint64_t)context->uc_mcontext.gregs[REG_RIP];
}

/* These signals can also be sent, but hardly to a thread in the few nanoseconds of a hook. */
bool interrupted_by_fault(int number)
{
    return number == SIGSEGV || number == SIGBUS || number == SIGILL || number == SIGFPE ||
           number == SIGTRAP || number == SIGSYS;
}

bool interrupted_is_stepping(const ucontext_t *context)
{
    return context->uc_mcontext.gregs[REG_EFL] & TRAP_FLAG;
}

static greg_t pop(greg_t *registers)
{
    registers[REG_RSP] += sizeof(greg_t);
    return ((const greg_t *)registers[REG_RSP])[-1];
}

bool interrupted_arrival(const ucontext_t *context, struct arrival *earlier)
{
    const greg_t *registers = context->uc_mcontext.gregs;
    *earlier = (struct arrival){(int)registers[REG_RDI], (siginfo_t *)registers[REG_RSI],
                                (ucontext_t *)registers[REG_RDX], (uint64_t *)registers[REG_RSP]};
    return interrupted_pc(context) >= (uint64_t)signal_entry &&
           interrupted_pc(context) < (uint64_t)signal_entry_marked;
}

void interrupted_finish_arrival(ucontext_t *context, uint64_t handler)
{
    greg_t *registers = context->uc_mcontext.gregs;
    registers[REG_RIP] = handler ? (greg_t)handler : pop(registers);
}

bool interrupted_leave_hook(ucontext_t *context)
{
    static const uint8_t unblocking[] = {REG_R11, REG_R10, REG_RDI, REG_RSI,
                                         REG_RDX, REG_RCX, REG_RAX};
    greg_t *registers = context->uc_mcontext.gregs;
    uint64_t pc = interrupted_pc(context);
    const struct hook_edge *edge = hook_edges;
    while (edge < hook_edges_end && (pc < edge->start || pc >= edge->end))
        edge++;
    if (edge == hook_edges_end)
        return true;

    for (size_t i = 0; edge->kind == UNBLOCKED && i < sizeof unblocking; i++)
        registers[unblocking[i]] = pop(registers);
    if (edge->kind == ARRIVED_WITH_FLAGS)
        registers[REG_EFL] = pop(registers);
    if (edge->kind == UNBLOCKED)
        registers[REG_RSP] += RED_ZONE;
    registers[REG_RIP] = pop(registers) - (edge->kind < LEAVING ? HOOK_CALL_BYTES : 0);
    return false;
}

static const struct stub_table *stubs_holding(uint64_t address)
{
    for (uint64_t i = 0; i < stub_areas.count; i++)
        if (address >= stub_areas.areas[i].start && address < stub_areas.areas[i].end)
            return (const void *)stub_areas.areas[i].start;
    return NULL;
}

static const struct origin *origins_of(const struct stub_table *stubs)
{
    return (const void *)((const char *)stubs + stubs->origins);
}

bool interrupted_registers(const ucontext_t *context, struct dwarf_registers *to)
{
    const greg_t *r = context->uc_mcontext.gregs;
    *to = (struct dwarf_registers){r[REG_RAX], r[REG_RDX], r[REG_RCX], r[REG_RBX], r[REG_RSI],
                                   r[REG_RDI], r[REG_RBP], r[REG_RSP], r[REG_R8],  r[REG_R9],
                                   r[REG_R10], r[REG_R11], r[REG_R12], r[REG_R13], r[REG_R14],
                                   r[REG_R15], r[REG_RIP]};
    for (const struct hook_edge *edge = hook_edges; edge < hook_edges_end; edge++)
        if (to->pc >= edge->start && to->pc < edge->end)
            return false;
    const struct stub_table *stubs = stubs_holding(to->pc);
    if (!stubs)
        return true;
    uint64_t offset = to->pc - (uint64_t)stubs;
    const struct origin *origin = origins_at(origins_of(stubs), stubs->origin_count, offset);
    if (!origin || origin->template)
        return false;
    to->pc = stubs->base + origin_place(origin, offset);
    return true;
}

/* Where the instruction at a place in the module runs, after any hook of an arrival there. */
static uint64_t ordinary_copy(const struct stub_table *stubs, uint64_t place)
{
    const struct origin *copy = origins_copy_of(origins_of(stubs), stubs->ordered_count, place);
    return copy ? (uint64_t)stubs + origin_offset(copy, place) : stubs->base + place;
}

static unsigned phase_at(const struct template *template, uint64_t offset)
{
    unsigned phase = 0;
    for (const struct template_mark *mark = template->marks; mark->kind; mark++)
        if (mark->kind == LABEL_PHASE && mark->offset <= offset)
            phase = mark->phase;
    return phase;
}

static void take_back_count(struct thread *thread, const uint8_t *start,
                            const struct template *template, uint64_t amount)
{
    unsigned counter_at = template_find(template, HOLE_COUNTER, 0);
    int32_t hole;
    memcpy(&hole, start + template_find(template, HOLE_FUNCTION, counter_at), sizeof hole);
    if (counter_at)
        *(uint64_t *)((char *)thread + hole) -= amount;
    else
        edge_cache_uncount(thread->top->row, (uint32_t)hole);
}

/* As `lahf` and `seto %al` left them. The addition that restores the overflow flag changes %al from
 * 0 or 1 to 0x7f or 0x80. */
static greg_t flags_from_rax(const greg_t *registers)
{
    uint8_t low = (uint8_t)registers[REG_RAX], high = (uint8_t)(registers[REG_RAX] >> 8);
    return (registers[REG_EFL] & ~(OVERFLOW_FLAG | UINT8_MAX)) | high |
           (low == 1 || low == 0x80 ? OVERFLOW_FLAG : 0);
}

static void restore_registers(greg_t *registers, unsigned phase)
{
    if (phase & PHASE_FLAGS_IN_RAX)
        registers[REG_EFL] = flags_from_rax(registers);
    if (phase & PHASE_PUSHED_RAX)
        registers[REG_RAX] = *(const greg_t *)registers[REG_RSP];
    if (phase & PHASE_SAVED_R11)
        registers[REG_R11] = *(const greg_t *)(registers[REG_RSP] + SAVED_R11);
    if (phase & PHASE_SAVED_R10)
        registers[REG_R10] = *(const greg_t *)(registers[REG_RSP] + SAVED_R10);
    registers[REG_RSP] += (greg_t)((phase >> PHASE_DEPTH_SHIFT) * sizeof(greg_t));
}

/* Finishes a template's work or takes it back, and returns the phase that it was in. */
static unsigned leave_template(struct thread *thread, greg_t *registers, const uint8_t *start,
                               const struct template *template)
{
    unsigned phase = phase_at(template, (uint64_t)(registers[REG_RIP] - (greg_t)start));
    if (phase & PHASE_FRAME_READY)
        thread->top = (struct frame *)registers[REG_R11];
    if (phase & PHASE_MARKED_ALIAS)
        thread->alias_sp = 0;
    if (phase & (PHASE_COUNTED | PHASE_COUNTED_ROUNDS))
        take_back_count(thread, start, template,
                        phase & PHASE_COUNTED ? 1 : (uint64_t)registers[REG_RCX]);
    restore_registers(registers, phase);
    registers[REG_RIP] =
        (greg_t)start + (phase & PHASE_DONE ? template_find(template, LABEL_END, template->size)
                                            : template_find(template, LABEL_ENTRY, 0));
    return phase;
}

/* Where the instruction at `code` leads, if it is a jump into stubs; otherwise NULL. */
static const struct origin *jump_into_stubs(const uint8_t *code, uint64_t *target)
{
    int32_t distance;
    if (*code != JUMP)
        return NULL;
    memcpy(&distance, code + 1, sizeof distance);
    *target = (uint64_t)code + JUMP_BYTES + distance;
    const struct stub_table *stubs = stubs_holding(*target);
    return stubs ? origins_at(origins_of(stubs), stubs->origin_count, *target - (uint64_t)stubs)
                 : NULL;
}

/* The planner puts a jump to the detour behind the trampoline, if that has an unwind entry. In musl
 * another function begins there, and the jump is its patch jump. */
static bool is_detour(const uint8_t *behind)
{
    if ((uintptr_t)behind % PAGE_BYTES > PAGE_BYTES - JUMP_BYTES ||
        (uintptr_t)behind % PAGE_BYTES == 0)
        return false;
    const struct origin *origin = jump_into_stubs(behind, &(uint64_t){0});
    return origin && origin->template == TEMPLATE_SIGNAL_RETURN;
}

void interrupted_leave_island(ucontext_t *context)
{
    uint64_t pc = interrupted_pc(context), target;
    for (uint64_t i = 0; i < stub_areas.count; i++) {
        const struct stub_table *stubs = (const void *)stub_areas.areas[i].start;
        const struct origin *origins = origins_of(stubs);
        if (!stubs->ordered_count ||
            pc - stubs->base > origins[stubs->ordered_count - 1].start + ISLAND_REACH)
            continue;
        const struct origin *origin = jump_into_stubs((const uint8_t *)pc, &target);
        if (origin && stubs->base + origin->start != pc)
            context->uc_mcontext.gregs[REG_RIP] = (greg_t)target;
        return;
    }
}

/* Returns the address to show for the one that the thread is then at. */
static uint64_t settle(struct thread *thread, greg_t *registers, const struct stub_table *stubs)
{
    const struct origin *origins = origins_of(stubs);
    uint64_t offset = (uint64_t)registers[REG_RIP] - (uint64_t)stubs;
    const struct origin *origin = origins_at(origins, stubs->origin_count, offset);
    if (!origin)
        return (uint64_t)registers[REG_RIP];
    /* A detour that has not yet called the agent starts again, from where unwinders know it. */
    if (origin->template == TEMPLATE_SIGNAL_RETURN) {
        if (offset - origin->offset < DETOUR_CALL_END)
            registers[REG_RIP] = (greg_t)stubs->base + origin->start;
        return (uint64_t)registers[REG_RIP];
    }

    uint64_t place = origin->template ? origin->start : origin_place(origin, offset);
    unsigned phase = origin->template ? leave_template(thread, registers,
                                                       (const uint8_t *)stubs + origin->offset,
                                                       &templates[origin->template])
                                      : 0;
    /* A clone pops its frame unchecked, but a handler may change the frames. So a call that is open
     * goes on in the function itself. */
    bool is_done = phase & PHASE_DONE;
    bool is_open_in_clone = origin >= origins + stubs->ordered_count &&
                            (origin->size || is_done != (origin->template == TEMPLATE_LEAVE_CLONE));
    if (phase & PHASE_FROM_PLACE || is_open_in_clone)
        registers[REG_RIP] = (greg_t)ordinary_copy(stubs, place);
    return stubs->base + place;
}

void interrupted_leave_stub(struct thread *thread, ucontext_t *context, uint64_t *return_slot)
{
    greg_t *registers = context->uc_mcontext.gregs;
    unsigned long long *kept = context->uc_mcontext.__reserved1;
    const struct stub_table *stubs = stubs_holding(interrupted_pc(context));
    bool has_alias = thread->alias_sp == (uint64_t)registers[REG_RSP];
    uint64_t trampoline = *return_slot, detour = trampoline + TRAMPOLINE_BYTES;
    /* The trampoline cannot be hooked, so an observer sees its system call only by the detour. */
    if (!stubs && !swaps_contexts && !has_alias && !agent.settings.observes_syscalls &&
        interrupted_pc(context) != detour)
        return;
    uint64_t shown = stubs ? settle(thread, registers, stubs) : interrupted_pc(context);
    if (is_detour((const uint8_t *)detour)) {
        /* The trampoline's unwind entry covers the detour only as a return address. */
        shown = shown == detour ? trampoline : shown;
        *return_slot = detour;
    } else if (shown != interrupted_pc(context) || has_alias || swaps_contexts) {
        /* No unwinder gets past this one. But musl's own handler cancels a thread only if it is
         * shown the address of the system call. */
        *return_slot = (uint64_t)bare_detour;
    } else {
        return;
    }
    kept[KEPT_REAL_PC] = interrupted_pc(context);
    kept[KEPT_SHOWN_PC] = shown;
    kept[KEPT_ALIAS_SP] = thread->alias_sp;
    registers[REG_RIP] = (greg_t)shown;
}

/* Where to go on for an address in a module, which may lie under a patch. */
static uint64_t moved_to(uint64_t pc)
{
    for (uint64_t i = 0; i < stub_areas.count; i++) {
        const struct stub_table *stubs = (const void *)stub_areas.areas[i].start;
        const struct origin *first = origins_of(stubs);
        uint64_t place = pc - stubs->base;
        const struct origin *copy = origins_copy_of(first, stubs->ordered_count, place);
        if (!copy)
            continue;
        /* An entry has a patch jump of its own, which leads to its hook. */
        if (copy > first && copy[-1].start == place && copy[-1].template &&
            template_find(&templates[copy[-1].template], HOLE_FUNCTION, 0))
            return pc;
        return (uint64_t)stubs + origin_offset(copy, place);
    }
    return pc;
}

/* HOOK_SIGNAL_RETURN. The handler may have chosen another address, to skip a fault for example. */
void interrupted_resume(ucontext_t *context, bool marked_busy)
{
    /* A handler that ran from here on would find calltime's addresses on the stack. The kernel
     * restores the mask from the context. */
    if (marked_busy) {
        signals_block(agent_thread());
        signals_release(agent_thread());
    }
    const unsigned long long *kept = context->uc_mcontext.__reserved1;
    uint64_t pc = interrupted_pc(context);
    observe_signal_return();
    agent_thread()->alias_sp = kept[KEPT_ALIAS_SP];
    swaps_contexts |= pc != kept[KEPT_SHOWN_PC];
    context->uc_mcontext.gregs[REG_RIP] =
        (greg_t)(pc == kept[KEPT_SHOWN_PC] ? kept[KEPT_REAL_PC] : moved_to(pc));
}
