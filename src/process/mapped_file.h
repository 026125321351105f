/* Opens a file that a process has mapped, though it was deleted or is in another mount namespace.
 */
#pragma once

#include "process/procfs.h"
#include "symbols/binary.h"

struct binary *mapped_file_open(pid_t pid, const struct vma *vma, GError **error);
