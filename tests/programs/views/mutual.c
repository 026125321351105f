// build: -O1 -g -fno-inline
// Two functions that call each other as deep as the argument says, with a sleep at the bottom.
#include <stdlib.h>
#include <unistd.h>

static int odd(int n);

static int even(int n)
{
    return n ? odd(n - 1) + 1 : usleep(2000);
}

static int odd(int n)
{
    return n ? even(n - 1) + 1 : usleep(2000);
}

int main(int argc, char **argv)
{
    int depth = argc > 1 ? atoi(argv[1]) : 0;
    return even(depth) + odd(depth) != 2 * depth;
}
