// build: -O1 -rdynamic
/* Looks like a Ruby of the past. */
#include <stdio.h>

const int ruby_api_version[] = {2, 7, 0};

__attribute__((noinline)) void ruby_options(void)
{
    puts("options");
}

__attribute__((noinline)) void ruby_run_node(void)
{
    puts("run");
}

int main(void)
{
    ruby_options();
    ruby_run_node();
    return 3;
}
