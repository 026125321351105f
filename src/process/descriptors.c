#include "process/descriptors.h"

#include <sys/resource.h>

void descriptors_allow_more(void)
{
    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    limit.rlim_cur = limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &limit);
}

/*
 * The kernel gives out the lowest free number, so the number tells how many are in use. Most are
 * left free, since each program that is just starting needs one or two.
 */
bool descriptors_may_keep(int fd)
{
    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    return fd >= 0 && (rlim_t)fd < limit.rlim_cur / 4;
}
