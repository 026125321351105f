/*
 * What code that runs inside the profiled program needs of the processor. Each processor's folder
 * has a guest.h that defines these, mostly inline:
 *
 *   guest_system_call(number, ...) a system call without libc: see agent/system_call.h
 *   GUEST_AUDIT_ARCH               how a seccomp filter knows the processor
 *   guest_ticks()                  the processor's cycle counter
 *   guest_thread_word(offset)      a word of the calling thread's record
 *   guest_set_thread(record, ...)  makes a record the calling thread's
 *   GUEST_SET_THREAD_CALL, _OPTION the system call that it may make, and its first argument
 *
 * and `struct registers`, which a hook saves, with these accessors:
 *
 *   registers_sp, registers_return_address
 *   registers_argument, registers_result                  of a function
 *   registers_syscall_number, registers_syscall_argument  before a system call
 *   registers_enable_shadow_stack                         likewise
 *   registers_syscall_result, and its setter              after it
 *   registers_spare                                       one that no form of clone reads or writes
 */
#pragma once

#include CALLTIME_GUEST_HEADER
