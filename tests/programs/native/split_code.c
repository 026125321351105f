// Data lies between two executable segments, as in a file that BOLT has optimised.
// build: -O2 -Wl,--section-start=.far_text=0x800000
#include "common.h"

static volatile int counter;

__attribute__((section(".far_text"))) FN int far_away(void)
{
    return ++counter;
}

int main(void)
{
    printf("%d\n", far_away() + far_away());
    return 0;
}
