/* See arch/abi.h. */
#pragma once

#include <sys/syscall.h>

#define ARCH_NAME           "x86-64"
#define ARCH_ELF_MACHINE    62 /* EM_X86_64 */
#define ARCH_FEATURES_FIELD "x86_Thread_features"

#define ARCH_FORK_CALLS    SYS_fork,
#define ARCH_VFORK_CALLS   SYS_vfork,
#define ARCH_WAITING_CALLS SYS_poll, SYS_select, SYS_epoll_wait, SYS_pause,
#define ARCH_THREAD_CALLS  SYS_arch_prctl,
