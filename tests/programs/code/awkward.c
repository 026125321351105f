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
// expect: reads_all_flags 8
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
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef long function(long, void *);

function before_tiny, one_byte, three_bytes, four_bytes, only_jumps, short_loop, long_loop,
    loop_after_endbr, keeps_endbr, calls_itself_last, falls_through, starts_with_jrcxz,
    starts_with_call, pushes_and_calls, calls_through_stack, returns_after_call, relative_prologue,
    relative_epilogue, table_in_data, cases_that_return, table_in_text, table_of_differences,
    computed_jump, sums_data_in_text, reads_own_return, skips_lock, uses_flags, fills_red_zone,
    pushes_argument, trusts_scratch_registers, fetches_safely, ends_with_sequence, sets_all_flags,
    return_address, uses_avx512;

static function *const functions[] = {before_tiny,         one_byte,
                                      three_bytes,         four_bytes,
                                      only_jumps,          short_loop,
                                      long_loop,           loop_after_endbr,
                                      keeps_endbr,         calls_itself_last,
                                      falls_through,       starts_with_jrcxz,
                                      starts_with_call,    pushes_and_calls,
                                      calls_through_stack, returns_after_call,
                                      relative_prologue,   relative_epilogue,
                                      table_in_data,       cases_that_return,
                                      table_in_text,       table_of_differences,
                                      computed_jump,       sums_data_in_text,
                                      reads_own_return,    skips_lock,
                                      uses_flags,          fills_red_zone,
                                      pushes_argument,     trusts_scratch_registers,
                                      fetches_safely,      ends_with_sequence,
                                      sets_all_flags};

extern const char fetch_fault[], fetch_failed[];

static void recover(int signal, siginfo_t *info, void *context)
{
    (void)info;
    greg_t *pc = &((ucontext_t *)context)->uc_mcontext.gregs[REG_RIP];
    if (*pc != (greg_t)fetch_fault)
        _exit(signal);
    *pc = (greg_t)fetch_failed;
}

int main(int argc, char **argv)
{
    if (argc > 1 && strcmp(argv[1], "avx512") == 0) {
        printf("%ld\n", uses_avx512(100, NULL));
        return 0;
    }
    sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = recover, .sa_flags = SA_SIGINFO}, NULL);
    /* A function's first calls are timed, and only later ones run its clone. */
    long repeats = argc > 1 ? atol(argv[1]) : 1;
    for (size_t i = 0; i < sizeof functions / sizeof *functions; i++) {
        printf("%zu:", i);
        for (long n = 1; n <= 8; n++) {
            long result = 0;
            for (long repeat = 0; repeat < repeats; repeat++)
                result += functions[i](n, (void *)return_address);
            printf(" %ld", functions[i] == one_byte ? 0 : result);
        }
        putchar('\n');
    }
    printf("endbr64 %d\n", memcmp((const void *)keeps_endbr, "\xf3\x0f\x1e\xfa", 4));
    return 0;
}
