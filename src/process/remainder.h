/*
 * Finishes a transfer that a ptrace stop cut short.
 *
 * A blocking write to a pipe or a socket, a recv with MSG_WAITALL, a read of /dev/zero and a few
 * others return early, with a count, when a stop is pending. A program with no signal handlers may
 * rely on their never doing so. The kernel will not restart such a call, so the thread is sent
 * through the finisher (arch/interrupted.h), which transfers the rest and returns the total.
 *
 * The finisher needs no tracer: the thread can be let go at once, however long the rest blocks, and
 * calltime may die. It is copied, when first needed, into the unused end of a page of code, and
 * stays there.
 */
#pragma once

#include "arch/cpu.h"

/* Returns whether it changed the registers of the stopped thread, which the caller must store. */
bool remainder_arrange(pid_t tid, cpu_registers_t *registers);
/* If the thread is in the finisher's system call, gives the registers of the original call. */
void remainder_see_through(pid_t tid, cpu_registers_t *registers);
/* The same for a thread that is about to make that call: it is shown before the original one.
 * Returns false for any other thread. */
bool remainder_see_before(pid_t tid, cpu_registers_t *registers);
/* Whether the finisher is in the page that ends at this address. */
bool remainder_lies_before(pid_t tid, uint64_t end);
