// Functions of 11 bytes lie end to end, with no padding. Each returns straight after a call.
// build: -O0 -fcf-protection=none
// expect: link0 1
// expect: link12 1
// expect: link23 1
// expect: link34 1
// expect: link45 1
#include <stdio.h>

#define LINK(name, next) static int name(void) { return next(); }
#define LINKS(n, next) \
    LINK(link##n##0, next) LINK(link##n##1, link##n##0) LINK(link##n##2, link##n##1) \
    LINK(link##n##3, link##n##2) LINK(link##n##4, link##n##3) LINK(link##n##5, link##n##4) \
    LINK(link##n##6, link##n##5) LINK(link##n##7, link##n##6) LINK(link##n##8, link##n##7)

static int link0(void)
{
    return 42;
}

LINKS(1, link0)
LINKS(2, link18)
LINKS(3, link28)
LINKS(4, link38)
LINKS(5, link48)
LINKS(6, link58)

int main(void)
{
    printf("%d\n", link68());
    return 0;
}
