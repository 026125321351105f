/*
 * The seccomp filters of one address space, and what they say to a system call.
 *
 * A filter may kill the program for a call that the program never makes itself. So calltime keeps a
 * copy of each filter, runs it as the kernel would, and makes only the calls that all of them
 * allow. The kernel keeps filters for each thread; here every filter holds for all threads, which
 * errs on the safe side. Those that calltime itself runs under are not listed, and are taken to
 * allow its work.
 *
 * The agent copies a filter as the program installs it. The recorder carries the copies across an
 * exec, and reads them from the kernel when it attaches.
 */
#pragma once

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stdbool.h>
#include <stdint.h>

#include "arch/guest.h"

enum {
    SANDBOX_FILTERS = 64,
    SANDBOX_INSTRUCTIONS = 2 * BPF_MAXINSNS
};

/* Once a count has passed its limit, a filter is missing, and so nothing is allowed. */
struct sandbox {
    uint32_t filter_count, instruction_count;
    struct sandbox_filter {
        uint32_t start;
        uint32_t length; /* 0 until it is whole, and again if the kernel refused it */
    } filters[SANDBOX_FILTERS];
    struct sock_filter instructions[SANDBOX_INSTRUCTIONS];
};

/* Threads may add filters at the same time. Returns NULL if there is no room. */
static inline struct sandbox_filter *sandbox_add(struct sandbox *sandbox,
                                                 const struct sock_filter *code, uint32_t length)
{
    uint32_t index = __atomic_fetch_add(&sandbox->filter_count, 1, __ATOMIC_SEQ_CST);
    uint32_t start = __atomic_fetch_add(&sandbox->instruction_count, length, __ATOMIC_SEQ_CST);
    if (index >= SANDBOX_FILTERS || start + length > SANDBOX_INSTRUCTIONS)
        return NULL;
    __builtin_memcpy(sandbox->instructions + start, code, length * sizeof *code);
    sandbox->filters[index].start = start;
    __atomic_store_n(&sandbox->filters[index].length, length, __ATOMIC_SEQ_CST);
    return &sandbox->filters[index];
}

static inline uint32_t sandbox_compute(unsigned operation, uint32_t a, uint32_t operand)
{
    switch (operation) {
    case BPF_ADD:
        return a + operand;
    case BPF_SUB:
        return a - operand;
    case BPF_MUL:
        return a * operand;
    case BPF_DIV:
        return a / operand;
    case BPF_OR:
        return a | operand;
    case BPF_AND:
        return a & operand;
    case BPF_XOR:
        return a ^ operand;
    case BPF_LSH:
        return a << (operand & 31);
    case BPF_RSH:
        return a >> (operand & 31);
    default:
        return -a;
    }
}

static inline bool sandbox_compare(unsigned operation, uint32_t a, uint32_t operand)
{
    return operation == BPF_JEQ   ? a == operand
           : operation == BPF_JGT ? a > operand
           : operation == BPF_JGE ? a >= operand
                                  : a & operand;
}

/* Runs classic BPF and returns its verdict. The kernel may not have checked the code yet. */
static inline uint32_t sandbox_run(const struct sock_filter *code, uint32_t length,
                                   const struct seccomp_data *call)
{
    uint32_t a = 0, x = 0, memory[BPF_MEMWORDS] = {0};
    for (uint64_t pc = 0; pc < length; pc++) {
        const struct sock_filter op = code[pc];
        uint32_t operand = BPF_SRC(op.code) == BPF_X ? x : op.k;
        uint32_t *slot = &memory[op.k % BPF_MEMWORDS];
        switch (BPF_CLASS(op.code)) {
        case BPF_LD:
        case BPF_LDX:
            operand = BPF_MODE(op.code) == BPF_MEM   ? *slot
                      : BPF_MODE(op.code) == BPF_LEN ? sizeof *call
                                                     : op.k;
            if (BPF_MODE(op.code) == BPF_ABS && op.k <= sizeof *call - sizeof operand)
                __builtin_memcpy(&operand, (const char *)call + op.k, sizeof operand);
            *(BPF_CLASS(op.code) == BPF_LD ? &a : &x) = operand;
            break;
        case BPF_ST:
        case BPF_STX:
            *slot = BPF_CLASS(op.code) == BPF_ST ? a : x;
            break;
        case BPF_ALU:
            if (BPF_OP(op.code) == BPF_DIV && !operand)
                return SECCOMP_RET_KILL_THREAD;
            a = sandbox_compute(BPF_OP(op.code), a, operand);
            break;
        case BPF_JMP:
            pc += BPF_OP(op.code) == BPF_JA                      ? op.k
                  : sandbox_compare(BPF_OP(op.code), a, operand) ? op.jt
                                                                 : op.jf;
            break;
        case BPF_RET:
            return BPF_RVAL(op.code) == BPF_A ? a : op.k;
        default:
            x = a = BPF_MISCOP(op.code) == BPF_TAX ? a : x;
        }
    }
    return SECCOMP_RET_KILL_THREAD;
}

/* `words` is the number, then six arguments; `pc` is where the call would be made. */
static inline bool sandbox_allows(const struct sandbox *sandbox, const uint64_t words[7],
                                  uint64_t pc)
{
    struct seccomp_data call = {
        .nr = (int)words[0], .arch = GUEST_AUDIT_ARCH, .instruction_pointer = pc};
    uint32_t count = __atomic_load_n(&sandbox->filter_count, __ATOMIC_SEQ_CST);
    if (count > SANDBOX_FILTERS || sandbox->instruction_count > SANDBOX_INSTRUCTIONS)
        return false;
    __builtin_memcpy(call.args, words + 1, sizeof call.args);
    for (const struct sandbox_filter *filter = sandbox->filters; count--; filter++) {
        uint32_t length = __atomic_load_n(&filter->length, __ATOMIC_SEQ_CST);
        if (!length)
            continue;
        if ((uint64_t)filter->start + length > SANDBOX_INSTRUCTIONS)
            return false;
        uint32_t action = sandbox_run(sandbox->instructions + filter->start, length, &call) &
                          SECCOMP_RET_ACTION_FULL;
        if (action != SECCOMP_RET_ALLOW && action != SECCOMP_RET_LOG)
            return false;
    }
    return true;
}
