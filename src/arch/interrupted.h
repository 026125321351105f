/*
 * The registers of a thread that a ptrace stop caught in a system call, and the code that finishes
 * a transfer which the stop cut short. process/stop.h explains the whole.
 */
#pragma once

#include "arch/cpu.h"

/* Whether the thread stopped on its way out of a system call. */
bool cpu_is_in_syscall(const cpu_registers_t *registers);
/* The number and the six arguments of that call. False if it was not made with the native ABI. */
bool cpu_interrupted_syscall(const cpu_registers_t *registers, uint64_t words[7]);
/* Has the kernel make the call again, unless a signal handler runs first: then it gives EINTR. */
void cpu_retry_unless_handled(cpu_registers_t *registers);

/* Code that makes an execve with the arguments in the registers, and exits if that fails. */
extern const uint8_t cpu_exec_again[];
extern const size_t cpu_exec_again_bytes;

/* What is left of a transfer. */
struct remainder {
    uint64_t words[7];     /* the next system call */
    uint64_t done;         /* what was transferred before it */
    uint64_t iov, iov_end; /* the program's buffers that follow, each for one more such call */
};

/*
 * The finisher runs a remainder, and then returns the total to the program as the result of the
 * original call. It keeps the program's registers in a frame below the stack's red zone.
 */
extern const uint8_t cpu_finisher[];
extern const size_t cpu_finisher_bytes;
/* The offset of the instruction that follows its system call. */
extern const size_t cpu_finisher_return;

enum {
    CPU_FINISHER_FRAME_WORDS = 11,
    CPU_MAX_FINISHER_BYTES = 128
};

/* Fills in the frame, and moves the stack pointer to where the caller must copy it. */
void cpu_enter_finisher(cpu_registers_t *registers, uint64_t frame[CPU_FINISHER_FRAME_WORDS]);
/* The reverse: gives the program's own registers, from those of a thread in the finisher. */
void cpu_leave_finisher(cpu_registers_t *registers, const uint64_t frame[CPU_FINISHER_FRAME_WORDS]);
/* A quick test that holds for a thread in the finisher's system call, and seldom for another. */
bool cpu_may_be_in_finisher(const cpu_registers_t *registers);
void cpu_get_remainder(const cpu_registers_t *registers, struct remainder *remainder);
/* Also sends the thread to the finisher's start. */
void cpu_set_remainder(cpu_registers_t *registers, const struct remainder *remainder,
                       uint64_t finisher);
