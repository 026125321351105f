#include "symbols/binary.h"

#include <elfutils/libdwelf.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/stat.h>
#include <unistd.h>

#include "arch/abi.h"
#include "symbols/debug_file.h"

#define PAGE_MASK 0xfffULL

/* NUL-terminated strings, checked to end within the table. */
struct strings {
    const char *bytes;
    size_t size;
};

/* The loader's index of the dynamic symbols from `first` on. Those before have no index. */
struct gnu_hash {
    uint32_t bucket_count, first;
    const uint32_t *buckets; /* each holds the index of its first symbol */
    const uint32_t *hashes;  /* of those symbols; the lowest bit marks the last of a bucket */
};

struct binary {
    char *name;
    char *identity;
    char *build_id;
    char *debug_path;
    gsize debug_path_sought;
    void *copy; /* the image, if it is not a file's */
    Elf *elf;
    const uint8_t *image;
    size_t size;
    const Elf64_Ehdr *header;
    const Elf64_Phdr *segments;
    size_t segment_count;
    const Elf64_Shdr *sections;
    size_t section_count;
    struct strings section_names;
    const Elf64_Sym *dynamic_symbols;
    size_t dynamic_symbol_count;
    struct strings dynamic_names;
    struct gnu_hash hash;
};

static const void *file_range(const struct binary *binary, uint64_t offset, uint64_t size)
{
    return offset <= binary->size && size <= binary->size - offset ? binary->image + offset : NULL;
}

static const void *if_aligned(const void *table)
{
    return (uintptr_t)table % sizeof(uint64_t) ? NULL : table;
}

static struct strings strings_in(const void *bytes, size_t size)
{
    const char *last = bytes ? memrchr(bytes, '\0', size) : NULL;
    return (struct strings){bytes, last ? (size_t)(last - (const char *)bytes) + 1 : 0};
}

static const char *string_at(struct strings strings, size_t offset)
{
    return offset < strings.size ? strings.bytes + offset : "";
}

/* Each read_* returns what is wrong with the file, or NULL. */
static const char *read_header(struct binary *binary)
{
    const uint8_t *ident = file_range(binary, 0, SELFMAG);
    if (!ident || memcmp(ident, ELFMAG, SELFMAG) != 0)
        return "is not an ELF file";
    const Elf64_Ehdr *header = binary->header = file_range(binary, 0, sizeof *header);
    if (!header)
        return "is truncated";
    if (ident[EI_CLASS] == ELFCLASS32)
        return "is a 32-bit program; only " ARCH_NAME " is supported";
    if (ident[EI_CLASS] != ELFCLASS64 || ident[EI_DATA] != ELFDATA2LSB ||
        header->e_machine != ARCH_ELF_MACHINE)
        return "is for another processor; only " ARCH_NAME " is supported";
    if (header->e_type != ET_EXEC && header->e_type != ET_DYN)
        return "is neither an executable nor a shared library";
    return NULL;
}

static const char *read_segments(struct binary *binary)
{
    const Elf64_Ehdr *header = binary->header;
    binary->segments =
        if_aligned(file_range(binary, header->e_phoff, header->e_phnum * sizeof(Elf64_Phdr)));
    if (!binary->segments)
        return "is truncated";
    binary->segment_count = header->e_phnum;
    for (size_t i = 0; i < binary->segment_count; i++) {
        const Elf64_Phdr *segment = &binary->segments[i];
        if (segment->p_type == PT_LOAD && segment->p_filesz &&
            !file_range(binary, segment->p_offset, segment->p_filesz))
            return "is truncated";
    }
    return binary_segment(binary, PT_LOAD) ? NULL : "has nothing to load";
}

/* The loader ignores sections, so a file whose table is damaged counts as having none. */
static void read_sections(struct binary *binary)
{
    size_t count, names;
    if (elf_getshdrnum(binary->elf, &count) || elf_getshdrstrndx(binary->elf, &names) ||
        names >= count)
        return;
    binary->sections =
        if_aligned(file_range(binary, binary->header->e_shoff, count * sizeof(Elf64_Shdr)));
    if (!binary->sections)
        return;
    binary->section_count = count;
    const Elf64_Shdr *table = &binary->sections[names];
    binary->section_names = strings_in(binary_section_bytes(binary, table), table->sh_size);
}

static void read_dynamic_symbols(struct binary *binary)
{
    uint64_t symbols, names, names_size;
    if (!binary_dynamic_value(binary, DT_SYMTAB, &symbols) ||
        !binary_dynamic_value(binary, DT_STRTAB, &names) ||
        !binary_dynamic_value(binary, DT_STRSZ, &names_size))
        return;
    /* No tag gives the table's size, but linkers put the names straight after it. */
    const Elf64_Shdr *section = binary_section(binary, ".dynsym");
    uint64_t size = section ? section->sh_size : names - symbols;
    binary->dynamic_symbols = if_aligned(binary_bytes(binary, symbols, size));
    binary->dynamic_symbol_count = binary->dynamic_symbols ? size / sizeof(Elf64_Sym) : 0;
    binary->dynamic_names = strings_in(binary_bytes(binary, names, names_size), names_size);
}

static void read_gnu_hash(struct binary *binary)
{
    struct header {
        uint32_t bucket_count, first, filter_words, filter_shift;
    };
    uint64_t address, count = binary->dynamic_symbol_count;
    binary->hash.first = (uint32_t)count;
    const struct header *header = binary_dynamic_value(binary, DT_GNU_HASH, &address)
                                      ? if_aligned(binary_bytes(binary, address, sizeof *header))
                                      : NULL;
    if (!header || !header->bucket_count || header->first > count)
        return;
    const uint32_t *buckets = if_aligned(
        binary_bytes(binary, address + sizeof *header + header->filter_words * sizeof(uint64_t),
                     (header->bucket_count + count - header->first) * sizeof *buckets));
    if (buckets)
        binary->hash = (struct gnu_hash){header->bucket_count, header->first, buckets,
                                         buckets + header->bucket_count};
}

static void read_build_id(struct binary *binary)
{
    const void *bytes;
    ssize_t size = dwelf_elf_gnu_build_id(binary->elf, &bytes);
    if (size <= 0)
        return;
    GString *text = g_string_new(NULL);
    for (ssize_t i = 0; i < size; i++)
        g_string_append_printf(text, "%02x", ((const uint8_t *)bytes)[i]);
    binary->build_id = g_string_free(text, FALSE);
}

static struct binary *binary_new(const char *name)
{
    elf_version(EV_CURRENT);
    struct binary *binary = g_atomic_rc_box_new0(struct binary);
    binary->name = g_strdup(name);
    return binary;
}

static struct binary *binary_read(struct binary *binary, GError **error)
{
    const char *fault = binary->size < SELFMAG ? "is not an ELF file" : "is truncated";
    binary->image = (const uint8_t *)elf_rawfile(binary->elf, &binary->size);
    if (!binary->image || (fault = read_header(binary)) || (fault = read_segments(binary))) {
        g_set_error(error, G_FILE_ERROR, G_FILE_ERROR_INVAL, "%s %s", binary->name, fault);
        binary_close(binary);
        return NULL;
    }
    read_sections(binary);
    read_dynamic_symbols(binary);
    read_gnu_hash(binary);
    read_build_id(binary);
    return binary;
}

char *binary_identity_of(const struct stat *file)
{
    return g_strdup_printf("%lx:%lx:%lx:%lx.%lx:%lx.%lx", file->st_dev, file->st_ino, file->st_size,
                           file->st_mtim.tv_sec, file->st_mtim.tv_nsec, file->st_ctim.tv_sec,
                           file->st_ctim.tv_nsec);
}

struct binary *binary_open(const char *path, const char *name, GError **error)
{
    int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (file < 0) {
        g_set_error(error, G_FILE_ERROR, g_file_error_from_errno(errno), "cannot read %s: %s", name,
                    g_strerror(errno));
        return NULL;
    }
    struct binary *binary = binary_new(name);
    struct stat status;
    if (fstat(file, &status) == 0 && S_ISREG(status.st_mode)) {
        binary->size = status.st_size;
        binary->identity = binary_identity_of(&status);
        binary->elf = elf_begin(file, ELF_C_READ_MMAP, NULL);
        elf_cntl(binary->elf, ELF_C_FDREAD);
    }
    close(file);
    return binary_read(binary, error);
}

struct binary *binary_open_vdso(GError **error)
{
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);
    size_t size = header ? header->e_shoff + header->e_shnum * sizeof(Elf64_Shdr) : 0;
    struct binary *binary = binary_new("[vdso]");
    binary->size = size;
    binary->copy = g_memdup2(header, size);
    binary->identity = g_compute_checksum_for_data(G_CHECKSUM_SHA1, (const guchar *)header, size);
    binary->elf = elf_memory(binary->copy, size);
    return binary_read(binary, error);
}

static void clear_binary(void *item)
{
    struct binary *binary = item;
    elf_end(binary->elf);
    g_free(binary->copy);
    g_free(binary->debug_path);
    g_free(binary->build_id);
    g_free(binary->identity);
    g_free(binary->name);
}

struct binary *binary_ref(struct binary *binary)
{
    return g_atomic_rc_box_acquire(binary);
}

void binary_close(struct binary *binary)
{
    if (binary)
        g_atomic_rc_box_release_full(binary, clear_binary);
}

const char *binary_name(const struct binary *binary)
{
    return binary->name;
}

const char *binary_build_id(const struct binary *binary)
{
    return binary->build_id;
}

const char *binary_identity(const struct binary *binary)
{
    return binary->identity;
}

Elf *binary_elf(const struct binary *binary)
{
    return binary->elf;
}

const char *binary_debug_path(struct binary *binary)
{
    if (g_once_init_enter(&binary->debug_path_sought)) {
        binary->debug_path = debug_file_find(binary->elf, binary->name, binary->build_id);
        g_once_init_leave(&binary->debug_path_sought, 1);
    }
    return binary->debug_path;
}

const Elf64_Ehdr *binary_header(const struct binary *binary)
{
    return binary->header;
}

const Elf64_Phdr *binary_segments(const struct binary *binary, size_t *count)
{
    *count = binary->segment_count;
    return binary->segments;
}

const Elf64_Phdr *binary_segment(const struct binary *binary, uint32_t type)
{
    for (size_t i = 0; i < binary->segment_count; i++)
        if (binary->segments[i].p_type == type)
            return &binary->segments[i];
    return NULL;
}

void binary_extent(const struct binary *binary, uint64_t *start, uint64_t *end)
{
    *start = UINT64_MAX;
    *end = 0;
    for (size_t i = 0; i < binary->segment_count; i++) {
        const Elf64_Phdr *segment = &binary->segments[i];
        if (segment->p_type != PT_LOAD)
            continue;
        *start = MIN(*start, segment->p_vaddr);
        *end = MAX(*end, segment->p_vaddr + segment->p_memsz);
    }
}

bool binary_address_of_mapping(const struct binary *binary, uint64_t offset, uint64_t *address)
{
    for (size_t i = 0; i < binary->segment_count; i++) {
        const Elf64_Phdr *segment = &binary->segments[i];
        if (segment->p_type == PT_LOAD && (segment->p_flags & PF_X) &&
            offset >= (segment->p_offset & ~PAGE_MASK) &&
            offset < segment->p_offset + segment->p_filesz) {
            *address = segment->p_vaddr - segment->p_offset + offset;
            return true;
        }
    }
    return false;
}

/* Code is mapped from the file up to the end of its last page. */
static uint64_t mapped_size(const struct binary *binary, const Elf64_Phdr *segment)
{
    if (!(segment->p_flags & PF_X) || !segment->p_filesz || segment->p_memsz != segment->p_filesz)
        return segment->p_filesz;
    uint64_t spare = -(segment->p_vaddr + segment->p_filesz) & PAGE_MASK;
    return MIN(segment->p_filesz + spare, binary->size - segment->p_offset);
}

const uint8_t *binary_bytes_from(const struct binary *binary, uint64_t address, size_t *size)
{
    /* Backwards, since a segment takes over a page that it shares with the one before. */
    for (size_t i = binary->segment_count; i-- > 0;) {
        const Elf64_Phdr *segment = &binary->segments[i];
        uint64_t offset = address - segment->p_vaddr;
        if (segment->p_type == PT_LOAD && offset < mapped_size(binary, segment)) {
            *size = mapped_size(binary, segment) - offset;
            return binary->image + segment->p_offset + offset;
        }
    }
    *size = 0;
    return NULL;
}

const uint8_t *binary_bytes(const struct binary *binary, uint64_t address, size_t size)
{
    size_t available;
    const uint8_t *bytes = binary_bytes_from(binary, address, &available);
    return size <= available ? bytes : NULL;
}

const Elf64_Shdr *binary_sections(const struct binary *binary, size_t *count)
{
    *count = binary->section_count;
    return binary->sections;
}

const char *binary_section_name(const struct binary *binary, const Elf64_Shdr *section)
{
    return string_at(binary->section_names, section->sh_name);
}

const Elf64_Shdr *binary_section(const struct binary *binary, const char *name)
{
    for (size_t i = 0; i < binary->section_count; i++)
        if (g_str_equal(binary_section_name(binary, &binary->sections[i]), name))
            return &binary->sections[i];
    return NULL;
}

const void *binary_section_bytes(const struct binary *binary, const Elf64_Shdr *section)
{
    if (section->sh_type == SHT_NOBITS)
        return NULL;
    return file_range(binary, section->sh_offset, section->sh_size);
}

bool binary_dynamic_value(const struct binary *binary, int64_t tag, uint64_t *value)
{
    const Elf64_Phdr *segment = binary_segment(binary, PT_DYNAMIC);
    const Elf64_Dyn *entries =
        segment ? if_aligned(file_range(binary, segment->p_offset, segment->p_filesz)) : NULL;
    size_t count = entries ? segment->p_filesz / sizeof *entries : 0;
    for (size_t i = 0; i < count && entries[i].d_tag != DT_NULL; i++) {
        if (entries[i].d_tag == tag) {
            *value = entries[i].d_un.d_val;
            return true;
        }
    }
    return false;
}

const Elf64_Sym *binary_dynamic_symbols(const struct binary *binary, size_t *count)
{
    *count = binary->dynamic_symbol_count;
    return binary->dynamic_symbols;
}

const char *binary_dynamic_name(const struct binary *binary, const Elf64_Sym *symbol)
{
    return string_at(binary->dynamic_names, symbol->st_name);
}

struct symbol_query {
    bool defined;
    const char *wanted;
    int (*differs)(const char *wanted, const char *name);
};

static const Elf64_Sym *find_between(const struct binary *binary, size_t first, size_t end,
                                     struct symbol_query query)
{
    for (size_t i = first; i < end; i++) {
        const Elf64_Sym *symbol = &binary->dynamic_symbols[i];
        if ((symbol->st_shndx != SHN_UNDEF) == query.defined &&
            !query.differs(query.wanted, binary_dynamic_name(binary, symbol)))
            return symbol;
    }
    return NULL;
}

/* Each exec asks for a dozen names, and a compiler exports tens of thousands. */
static const Elf64_Sym *find_symbol(const struct binary *binary, bool defined, const char *name)
{
    const struct gnu_hash *table = &binary->hash;
    struct symbol_query query = {defined, name, strcmp};
    const Elf64_Sym *found = find_between(binary, 1, table->first, query);
    if (found || !table->buckets)
        return found;
    uint32_t hash = 5381;
    for (const char *at = name; *at; at++)
        hash = hash * 33 + (uint8_t)*at;
    size_t first = table->buckets[hash % table->bucket_count], end = first;
    if (first < MAX(table->first, 1))
        return NULL;
    while (end < binary->dynamic_symbol_count && !(table->hashes[end++ - table->first] & 1))
        ;
    return find_between(binary, first, end, query);
}

static int differs_from_glob(const char *glob, const char *name)
{
    return fnmatch(glob, name, 0);
}

uint64_t binary_export(const struct binary *binary, const char *symbol)
{
    const Elf64_Sym *found = find_symbol(binary, true, symbol);
    return found ? found->st_value : 0;
}

uint64_t binary_symbol(const struct binary *binary, const char *name)
{
    const Elf64_Shdr *table = binary_section(binary, ".symtab");
    const Elf64_Sym *symbols = table ? binary_section_bytes(binary, table) : NULL;
    for (size_t i = 0; symbols && i < table->sh_size / sizeof *symbols; i++)
        if (!g_strcmp0(elf_strptr(binary_elf(binary), table->sh_link, symbols[i].st_name), name))
            return symbols[i].st_value;
    return 0;
}

bool binary_exports_matching(const struct binary *binary, const char *glob)
{
    return find_between(binary, 1, binary->dynamic_symbol_count,
                        (struct symbol_query){true, glob, differs_from_glob});
}

bool binary_imports(const struct binary *binary, const char *symbol)
{
    return find_symbol(binary, false, symbol);
}
