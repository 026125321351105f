// Calls each function of awkward.S through a pointer, and prints what it returns.
// expect: before_tiny 8
// expect: one_byte 8
// expect: three_bytes 8
// expect: four_bytes 16
// expect: only_jumps 8
// expect: short_loop 8
// expect: long_loop 8
// expect: loop_after_endbr 8
// expect: keeps_endbr 8
// expect: calls_itself_last 36
// expect: falls_through 8
// expect: starts_with_jrcxz 8
// expect: starts_with_call 8
// expect: pushes_and_calls 8
// expect: calls_through_stack 8
// expect: returns_after_call 8
// expect: relative_prologue 8
// expect: relative_epilogue 8
// expect: table_in_data 8
// expect: cases_that_return 8
// expect: table_in_text 8
// expect: table_of_differences 8
// expect: computed_jump 8
// expect: sums_data_in_text 8
// expect: skips_lock 8
// expect: uses_flags 8
// expect: fills_red_zone 8
// expect: pushes_argument 8
// expect: trusts_scratch_registers 8
// expect: fallen_into 16
// expect: return_address 24
// expect: takes_carry 8
// expect: gives_carry 8
// expect: keeps_flags 8
// expect: reads_red_zone 8
// expect: pops_argument 8
// expect: touches_nothing 8
#define _GNU_SOURCE
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define FUNCTIONS(X)                                                                               \
    X(before_tiny)                                                                                 \
    X(one_byte)                                                                                    \
    X(three_bytes)                                                                                 \
    X(four_bytes) X(only_jumps) X(short_loop) X(long_loop) X(loop_after_endbr) X(keeps_endbr)      \
        X(calls_itself_last) X(falls_through) X(starts_with_jrcxz) X(starts_with_call)             \
            X(pushes_and_calls) X(calls_through_stack) X(returns_after_call) X(relative_prologue)  \
                X(relative_epilogue) X(table_in_data) X(cases_that_return) X(table_in_text)        \
                    X(table_of_differences) X(computed_jump) X(sums_data_in_text)                  \
                        X(reads_own_return) X(skips_lock) X(uses_flags) X(fills_red_zone)          \
                            X(pushes_argument) X(trusts_scratch_registers) X(fetches_safely)       \
                                X(ends_with_sequence)
#define DECLARE(name) long name(long, void *);
#define LIST(name)    {#name, name},

FUNCTIONS(DECLARE)
DECLARE(return_address)
DECLARE(uses_avx512)

static const struct {
    const char *name;
    long (*call)(long, void *);
} functions[] = {FUNCTIONS(LIST)};

extern const char fetch_fault[], fetch_failed[];

static void recover(int signal, siginfo_t *info, void *context)
{
    (void)info;
    greg_t *pc = &((ucontext_t *)context)->uc_mcontext.gregs[REG_RIP];
    if (*pc != (greg_t)fetch_fault)
        _exit(signal);
    *pc = (greg_t)fetch_failed;
}

int main(void)
{
    sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = recover, .sa_flags = SA_SIGINFO}, NULL);
    for (size_t i = 0; i < sizeof functions / sizeof *functions; i++) {
        printf("%s", functions[i].name);
        for (long n = 1; n <= 8; n++) {
            long result = functions[i].call(n, (void *)return_address);
            printf(" %ld", functions[i].call == one_byte ? 0 : result);
        }
        putchar('\n');
    }
    if (__builtin_cpu_supports("avx512f"))
        printf("avx512 %ld\n", uses_avx512(100, NULL));
    printf("endbr64 %d\n", memcmp((const void *)keeps_endbr, "\xf3\x0f\x1e\xfa", 4));
    return 0;
}
