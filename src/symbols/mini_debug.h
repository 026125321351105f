/* The compressed table of symbols that Fedora and RHEL leave in stripped files: .gnu_debugdata. */
#pragma once

#include "symbols/binary.h"

/* The ELF file that the section holds, or NULL if there is none or it is damaged. */
GByteArray *mini_debug_read(const struct binary *binary);
