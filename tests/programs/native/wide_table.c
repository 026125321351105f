// 1,000 functions that each call the same 170 others through a table: 170,000 pairs of caller and
// callee. It does so three times.
// build: -O1 -fno-ipa-icf
#include <stdio.h>

#define TEN(m, p)     m(p##0) m(p##1) m(p##2) m(p##3) m(p##4) m(p##5) m(p##6) m(p##7) m(p##8) m(p##9)
#define FIFTY(m, p)   TEN(m, p##0) TEN(m, p##1) TEN(m, p##2) TEN(m, p##3) TEN(m, p##4)
#define HUNDRED(m, p) FIFTY(m, p##a) FIFTY(m, p##b)
#define FIVE_HUNDRED(m, p)                                                                         \
    HUNDRED(m, p##0) HUNDRED(m, p##1) HUNDRED(m, p##2) HUNDRED(m, p##3) HUNDRED(m, p##4)
#define CALLEES(m) HUNDRED(m, callee_a) FIFTY(m, callee_b) TEN(m, callee_c) TEN(m, callee_d)
#define CALLERS(m) FIVE_HUNDRED(m, caller_a) FIVE_HUNDRED(m, caller_b)
#define LIST(name) name,

static volatile long sum;

#define CALLEE(name)                                                                               \
    static void name(void)                                                                         \
    {                                                                                              \
        sum++;                                                                                     \
    }
CALLEES(CALLEE)
static void (*volatile callees[])(void) = {CALLEES(LIST)};

#define CALLER(name)                                                                               \
    static void name(void)                                                                         \
    {                                                                                              \
        for (size_t i = 0; i < sizeof callees / sizeof *callees; i++)                              \
            callees[i]();                                                                          \
    }
CALLERS(CALLER)
static void (*volatile callers[])(void) = {CALLERS(LIST)};

int main(void)
{
    for (size_t i = 0; i < 3 * sizeof callers / sizeof *callers; i++)
        callers[i % (sizeof callers / sizeof *callers)]();
    printf("%ld\n", sum);
}
