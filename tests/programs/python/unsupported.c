// build: -O1 -rdynamic
/* Looks like a Python of the past. */
#include <stdio.h>

const char *Py_GetVersion(void)
{
    return "3.8.20 (main)";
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
