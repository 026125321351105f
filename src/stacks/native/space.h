/* The code that one program has mapped. The files are shared among all spaces of a recording. */
#pragma once

#include "stacks/native/object.h"

struct code_range {
    uint64_t start, end;
    uint64_t offset, inode;
    char *path;            /* empty for code that is in no file */
    struct object *object; /* or NULL */
    uint64_t bias;         /* an address here, less the same address in the file */
};

struct space {
    GArray *ranges; /* struct code_range, by address */
    struct jit_names *jit_names;
    struct function_table *functions;
    GHashTable *objects;
};

/* The table of objects that spaces share. */
GHashTable *space_objects_new(void);

struct space *space_new(pid_t pid, struct function_table *functions, GHashTable *objects);
void space_free(struct space *space);
/* Takes in the process's struct vma. `tid` is any of its threads that is alive. */
void space_update(struct space *space, pid_t tid, const GArray *vmas);
const struct code_range *space_find(const struct space *space, uint64_t address);
