// build: -O1 -rdynamic
/* Looks like a Python of the past, or with FREE_THREADED like a free-threaded one. */
#include <stdio.h>

#ifdef FREE_THREADED
#define VERSION "3.14.0"
int _Py_DecRefShared;
#else
#define VERSION "3.8.20"
#endif

const char *Py_GetVersion(void)
{
    return VERSION " (main)";
}

__attribute__((noinline)) void Py_RunMain(void)
{
    puts("run");
}

int main(void)
{
    Py_RunMain();
    return 3;
}
