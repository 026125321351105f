/* Seccomp filters that kill, as allow-lists do. System calls are given as numbers in text. */
#pragma once

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

static void install_filter(char **numbers, unsigned if_listed, unsigned otherwise)
{
    struct sock_filter rules[200] = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0)}, *rule = rules + 1;
    for (; *numbers; numbers++) {
        *rule++ =
            (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, (unsigned)atoi(*numbers), 0, 1);
        *rule++ = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, if_listed);
    }
    *rule++ = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, otherwise);
    struct sock_fprog filter = {(unsigned short)(rule - rules), rules};
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    if (syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_TSYNC, &filter))
        abort();
}

#define forbid(numbers)     install_filter(numbers, SECCOMP_RET_KILL_PROCESS, SECCOMP_RET_ALLOW)
#define allow_only(numbers) install_filter(numbers, SECCOMP_RET_ALLOW, SECCOMP_RET_KILL_PROCESS)
