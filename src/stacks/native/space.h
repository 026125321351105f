/* The code that one program has mapped. The files are shared among all spaces of a recording. */
#pragma once

#include "process/procfs.h"
#include "stacks/native/object.h"

struct code_range {
    uint64_t start, end;
    uint64_t offset, inode;
    char *path;            /* reference-counted; empty for code that is in no file */
    struct object *object; /* or NULL */
    uint64_t bias;         /* an address here, less the same address in the file */
};

/* What spaces share. */
struct space_files {
    struct function_table *functions;
    GHashTable *objects; /* by the file's identity */
    GThreadPool *reader; /* of their symbols, or NULL */
};

struct space {
    GArray *ranges; /* struct code_range, by address */
    struct jit_names *jit_names;
    struct space_files *files;
};

void space_files_init(struct space_files *files, bool reads_in_background);
void space_files_clear(struct space_files *files);

struct space *space_new(pid_t pid, struct space_files *files);
void space_free(struct space *space);
/* Takes in the process's struct vma. `tid` is any of its threads that is alive. */
void space_update(struct space *space, pid_t tid, const GArray *vmas);
/* Takes in one new executable mapping, in place of whatever was at its addresses. */
void space_add(struct space *space, pid_t tid, const struct vma *vma);
/* For the empty space of a child that has just been forked. */
void space_inherit(struct space *space, const struct space *parent);
const struct code_range *space_find(const struct space *space, uint64_t address);
