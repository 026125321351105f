/*
 * Stubs that are linked once and mapped by many processes. But for a few addresses, a module's
 * stubs and patches depend only on which functions are measured and on the distance from the module
 * to the stubs. So they are linked for a bias of 0 into a sealed memfd: see struct stub_file_end.
 *
 * A process maps that privately, and only the pages with addresses become its own. The module's
 * code is still patched in place, so that its mappings keep the name of its file.
 *
 * None of this needs the run's lock, and stub_file_install takes it.
 */
#pragma once

#include "record/inject/orders.h"

typedef struct stub_file stub_file_t;

struct stub_files *stub_files_new(void);
/* Once no file is needed any more. Freeing their pages takes a while, so a thread does that. */
void stub_files_close(struct stub_files *files);
void stub_files_free(struct stub_files *files);

/* Whether a thread can open the files, and may safely try. */
bool stub_files_are_in_reach(pid_t tid);
/* A file that suits a mapping and the free space among `vmas`, linked now if need be; or NULL. It
 * adds the file's place to `vmas`. */
struct stub_file *stub_files_get(struct stub_files *files, const struct mapping *mapping,
                                 GArray *vmas);
void stub_file_release(struct stub_file *file);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(stub_file_t, stub_file_release)
/* Has the program map it and patch the module, and sets the mapping's stubs. Returns the result of
 * REQUEST_INSTALL_STUBS. */
int64_t stub_file_install(const struct stub_file *file, struct mapping *mapping,
                          struct asker *asker);
