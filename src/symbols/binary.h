/* One ELF file: its identity, layout and symbols. Addresses are those in the file. */
#pragma once

#include <glib.h>
#include <libelf.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/stat.h>

typedef struct binary binary_t;

/*
 * Opens an executable or shared library, reading only its headers. `path` is where it can be
 * opened; `name` is where the program found it, for messages and for finding debug files. The error
 * says what else the file is: 32-bit, for another processor, not ELF, truncated.
 */
struct binary *binary_open(const char *path, const char *name, GError **error);
/* The vDSO has no file, but every process has the same one. */
struct binary *binary_open_vdso(GError **error);
/* For a second owner, who closes it too. */
struct binary *binary_ref(struct binary *binary);
void binary_close(struct binary *binary);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(binary_t, binary_close)

const char *binary_name(const struct binary *binary);
/* In hexadecimal, or NULL. */
const char *binary_build_id(const struct binary *binary);

/* The addresses that the loadable segments span. */
void binary_extent(const struct binary *binary, uint64_t *start, uint64_t *end);
/* The address at which an executable mapping of this file offset belongs. */
bool binary_address_of_mapping(const struct binary *binary, uint64_t offset, uint64_t *address);
/* The file's bytes at an address, or NULL if fewer than `size` are there. */
const uint8_t *binary_bytes(const struct binary *binary, uint64_t address, size_t size);

/* The address of a dynamic symbol that the file defines, or 0. */
uint64_t binary_export(const struct binary *binary, const char *symbol);
/* The address of a symbol in its own .symtab, or 0. */
uint64_t binary_symbol(const struct binary *binary, const char *name);
bool binary_exports_matching(const struct binary *binary, const char *glob);
bool binary_imports(const struct binary *binary, const char *symbol);
/* The file's dynamic symbols, the undefined ones too, and the name of one. */
const Elf64_Sym *binary_dynamic_symbols(const struct binary *binary, size_t *count);
const char *binary_dynamic_name(const struct binary *binary, const Elf64_Sym *symbol);
/* The value of the first entry with this tag in the dynamic section. */
bool binary_dynamic_value(const struct binary *binary, int64_t tag, uint64_t *value);

const Elf64_Ehdr *binary_header(const struct binary *binary);
const Elf64_Phdr *binary_segments(const struct binary *binary, size_t *count);
/* The first segment of a type, or NULL. */
const Elf64_Phdr *binary_segment(const struct binary *binary, uint32_t type);
/* The file's bytes from an address to the end of its segment, or NULL. */
const uint8_t *binary_bytes_from(const struct binary *binary, uint64_t address, size_t *size);
/* Sections are optional: there may be none. */
const Elf64_Shdr *binary_sections(const struct binary *binary, size_t *count);
const char *binary_section_name(const struct binary *binary, const Elf64_Shdr *section);
const Elf64_Shdr *binary_section(const struct binary *binary, const char *name);
/* A section's contents, or NULL if they are not in the file. */
const void *binary_section_bytes(const struct binary *binary, const Elf64_Shdr *section);

/* libelf's handle, which lives as long as the binary. Use it from one thread at a time. */
Elf *binary_elf(const struct binary *binary);
/* Differs between any two files, and between two versions of one. */
const char *binary_identity(const struct binary *binary);
/* The identity that a file would have if it were opened. The caller frees it. */
char *binary_identity_of(const struct stat *file);
/* The separate file with its symbols and DWARF, found by build id or debuglink, or NULL. */
const char *binary_debug_path(struct binary *binary);
