/* What signals.c needs done to a signal's context. The processor's folder has the code. */
#pragma once

#include <signal.h>
#include <ucontext.h>

#include "agent/agent.h"

/* What the kernel runs in place of each of the program's handlers. */
__attribute__((visibility("hidden"))) void signal_entry(void);

/* A signal as the kernel hands it over. */
struct arrival {
    int number;
    siginfo_t *info;
    ucontext_t *context;
    uint64_t *return_slot;
};

/* Whether the thread had just got an earlier signal, and has done nothing about it yet. */
bool interrupted_arrival(const ucontext_t *context, struct arrival *earlier);
/* Sends such a thread on to the handler of the earlier signal, or with 0 back from that signal. */
void interrupted_finish_arrival(ucontext_t *context, uint64_t handler);

uint64_t interrupted_pc(const ucontext_t *context);
/* The registers as they would be in the unpatched program. False if it is in calltime's own code.
 */
bool interrupted_registers(const ucontext_t *context, struct dwarf_registers *to);
/* Whether the interrupted instruction itself raised the signal, and so would raise it again. */
bool interrupted_by_fault(int number);
/* Whether the program has asked the processor for a signal after each instruction. */
bool interrupted_is_stepping(const ucontext_t *context);
/* Puts a thread that is only entering or leaving a hook back in its stub. False if it did that. */
bool interrupted_leave_hook(ucontext_t *context);
/* Takes the jump of an island that the thread is on, since unwind tables do not describe those. */
void interrupted_leave_island(ucontext_t *context);
/* If the thread is in a stub, makes the context the program's own. */
void interrupted_leave_stub(struct thread *thread, ucontext_t *context, uint64_t *return_slot);
