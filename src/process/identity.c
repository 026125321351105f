#include "process/identity.h"

#include "process/procfs.h"

/* The auxiliary vector has the program's entry point and several addresses that are randomised. */
uint64_t identity_of_program(pid_t tid)
{
    size_t size = 0;
    g_autofree uint64_t *words = (uint64_t *)procfs_read(tid, "auxv", &size);
    uint64_t hash = 0;
    for (size_t i = 0; i < size / sizeof *words; i++)
        hash = hash * 0x100000001b3 + words[i];
    return hash;
}
