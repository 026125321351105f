/*
 * Distributions compress their debug files, and inflating the C library's takes longer than all the
 * rest of a short recording. So the user's cache holds an inflated copy of the sections that are
 * read: one for each module, replaced when its build id changes.
 */
#include "symbols/lines_dwarf.h"

#include <dwarf.h>
#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <gelf.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zstd.h>

#define UNUSED_SECONDS       (30L * 24 * 60 * 60)
#define COMPRESSED_WITH_ZSTD 2
#define MAX_SECTION_BYTES    (1ULL << 32)

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Elf, elf_end)

static const char *const copied_sections[] = {
    ".note.gnu.build-id", ".gnu_debugaltlink", ".debug_info", ".debug_abbrev",
    ".debug_aranges",     ".debug_addr",       ".debug_line", ".debug_line_str",
    ".debug_ranges",      ".debug_rnglists",   ".debug_str",  ".debug_str_offsets",
};

static Elf_Scn *find_section(Elf *elf, const char *name, GElf_Shdr *header)
{
    size_t names;
    if (elf_getshdrstrndx(elf, &names))
        return NULL;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));)
        if (gelf_getshdr(section, header) && header->sh_type != SHT_NOBITS &&
            g_strcmp0(elf_strptr(elf, names, header->sh_name), name) == 0)
            return section;
    return NULL;
}

static bool is_compressed(Elf *elf)
{
    GElf_Shdr header;
    return find_section(elf, ".debug_info", &header) && header.sh_flags & SHF_COMPRESSED;
}

/* Many a libelf cannot inflate these. */
static bool uses_zstd(Elf_Scn *section)
{
    GElf_Chdr header;
    return section && gelf_getchdr(section, &header) && header.ch_type == COMPRESSED_WITH_ZSTD;
}

static GBytes *inflate_zstd(Elf_Scn *section)
{
    GElf_Chdr header;
    const Elf_Data *raw = elf_rawdata(section, NULL);
    if (!raw || !gelf_getchdr(section, &header) || header.ch_size > MAX_SECTION_BYTES)
        return NULL;
    g_autofree void *bytes = g_try_malloc(header.ch_size);
    if (!bytes || ZSTD_decompress(bytes, header.ch_size, (const char *)raw->d_buf + sizeof header,
                                  raw->d_size - sizeof header) != header.ch_size)
        return NULL;
    return g_bytes_new_take(g_steal_pointer(&bytes), header.ch_size);
}

static GBytes *section_contents(Elf_Scn *section, const GElf_Shdr *header)
{
    if (uses_zstd(section))
        return inflate_zstd(section);
    if (header->sh_flags & SHF_COMPRESSED && elf_compress(section, 0, 0) < 0)
        return NULL;
    const Elf_Data *data = elf_getdata(section, NULL);
    return data ? g_bytes_new_static(data->d_buf, data->d_size) : NULL;
}

static bool same_build(Elf *a, Elf *b)
{
    const void *left, *right;
    ssize_t size = dwelf_elf_gnu_build_id(a, &left);
    return size > 0 && dwelf_elf_gnu_build_id(b, &right) == size && memcmp(left, right, size) == 0;
}

static uint64_t append_aligned(GString *image, const void *bytes, size_t size)
{
    while (image->len % sizeof(uint64_t))
        g_string_append_c(image, 0);
    return g_string_append_len(image, bytes, size)->len - size;
}

/* An ELF file of the copied sections alone. Its table comes last, so a cut copy is no ELF file. */
static GBytes *inflate_sections(Elf *elf)
{
    Elf64_Ehdr header;
    if (!gelf_getehdr(elf, &header))
        return NULL;
    g_autoptr(GString) image = g_string_new_len((char *)&header, sizeof header);
    g_autoptr(GString) names = g_string_new_len("", 1);
    Elf64_Shdr table[G_N_ELEMENTS(copied_sections) + 2] = {0};
    size_t count = 1;
    for (size_t i = 0; i < G_N_ELEMENTS(copied_sections); i++) {
        GElf_Shdr from;
        Elf_Scn *section = find_section(elf, copied_sections[i], &from);
        if (!section)
            continue;
        g_autoptr(GBytes) contents = section_contents(section, &from);
        if (!contents)
            return NULL;
        size_t size;
        const void *bytes = g_bytes_get_data(contents, &size);
        table[count++] = (Elf64_Shdr){.sh_name = names->len,
                                      .sh_type = from.sh_type,
                                      .sh_offset = append_aligned(image, bytes, size),
                                      .sh_size = size,
                                      .sh_addralign = from.sh_type == SHT_NOTE ? 4 : 1};
        g_string_append_len(names, copied_sections[i], strlen(copied_sections[i]) + 1);
    }
    table[count] = (Elf64_Shdr){.sh_type = SHT_STRTAB,
                                .sh_offset = append_aligned(image, names->str, names->len),
                                .sh_size = names->len};
    header.e_phoff = header.e_phnum = 0;
    header.e_shstrndx = count++;
    header.e_shnum = count;
    header.e_shoff = append_aligned(image, table, count * sizeof *table);
    memcpy(image->str, &header, sizeof header);
    return g_string_free_to_bytes(g_steal_pointer(&image));
}

static Elf *elf_of(GBytes *image)
{
    return elf_memory((char *)g_bytes_get_data(image, NULL), g_bytes_get_size(image));
}

static GBytes *cached_copy(const char *path, Elf *original)
{
    g_autoptr(GMappedFile) file = g_mapped_file_new(path, TRUE, NULL);
    g_autoptr(GBytes) image = file ? g_mapped_file_get_bytes(file) : NULL;
    g_autoptr(Elf) elf = image ? elf_of(image) : NULL;
    return elf && same_build(elf, original) ? g_steal_pointer(&image) : NULL;
}

/* Nothing else would remove the copy for a module that is gone. */
static void remove_unused(const char *folder)
{
    g_autoptr(GDir) entries = g_dir_open(folder, 0, NULL);
    for (const char *name; entries && (name = g_dir_read_name(entries));) {
        g_autofree char *path = g_build_filename(folder, name, NULL);
        struct stat status;
        if (lstat(path, &status) == 0 && status.st_atime < time(NULL) - UNUSED_SECONDS)
            unlink(path);
    }
}

static GBytes *inflated_copy(Elf *original, const char *module)
{
    g_autofree char *folder = g_build_filename(g_get_user_cache_dir(), "calltime", "dwarf", NULL);
    g_autofree char *name = g_compute_checksum_for_string(G_CHECKSUM_SHA1, module, -1);
    g_autofree char *path = g_build_filename(folder, name, NULL);
    GBytes *image = cached_copy(path, original);
    if (image)
        return image;
    remove_unused(folder);
    image = inflate_sections(original);
    /* A cache that cannot be written costs only time. */
    if (image && g_mkdir_with_parents(folder, 0700) == 0)
        g_file_set_contents_full(path, g_bytes_get_data(image, NULL), g_bytes_get_size(image),
                                 G_FILE_SET_CONTENTS_CONSISTENT, 0600, NULL);
    return image;
}

/* `cache_as` is the name under which a compressed file is cached, or NULL if it should not be. */
static struct lines_dwarf *open_file(const char *path, const char *cache_as)
{
    struct lines_dwarf *opened = g_new0(struct lines_dwarf, 1);
    opened->descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    g_autoptr(Elf) elf = elf_begin(opened->descriptor, ELF_C_READ_MMAP, NULL);
    if (cache_as && is_compressed(elf))
        opened->image = inflated_copy(elf, cache_as);
    else if (uses_zstd(find_section(elf, ".debug_info", &(GElf_Shdr){0})))
        opened->image = inflate_sections(elf);
    if (opened->image) {
        opened->elf = elf_of(opened->image);
        opened->dwarf = dwarf_begin_elf(opened->elf, DWARF_C_READ, NULL);
    } else {
        opened->dwarf = dwarf_begin(opened->descriptor, DWARF_C_READ);
    }
    if (!opened->dwarf)
        g_clear_pointer(&opened, lines_dwarf_close);
    return opened;
}

/* libdw would find this file by itself, but inflate it each time. */
static void open_shared(struct lines_dwarf *dwarf, const char *path)
{
    const char *name;
    const void *wanted, *found;
    ssize_t size = dwelf_dwarf_gnu_debugaltlink(dwarf->dwarf, &name, &wanted);
    if (size <= 0)
        return;
    g_autofree char *real = realpath(path, NULL);
    g_autofree char *folder = g_path_get_dirname(real ?: path);
    g_autofree char *shared = g_canonicalize_filename(name, folder);
    dwarf->shared = open_file(shared, shared);
    if (dwarf->shared &&
        dwelf_elf_gnu_build_id(dwarf_getelf(dwarf->shared->dwarf), &found) == size &&
        memcmp(found, wanted, size) == 0)
        dwarf_setalt(dwarf->dwarf, dwarf->shared->dwarf);
}

struct lines_dwarf *lines_dwarf_open(struct binary *binary, GError **error)
{
    bool inside = binary_section(binary, ".debug_info") || binary_section(binary, ".zdebug_info");
    const char *path = inside ? binary_name(binary) : binary_debug_path(binary);
    if (!path)
        return NULL;
    bool cached = !inside && binary_build_id(binary);
    struct lines_dwarf *dwarf = open_file(path, cached ? binary_name(binary) : NULL);
    if (dwarf)
        open_shared(dwarf, path);
    else
        g_set_error(error, G_FILE_ERROR, G_FILE_ERROR_INVAL,
                    "The debug information in %s cannot be read: %s.", path, dwarf_errmsg(-1));
    return dwarf;
}

void lines_dwarf_close(struct lines_dwarf *dwarf)
{
    if (!dwarf)
        return;
    dwarf_end(dwarf->dwarf);
    lines_dwarf_close(dwarf->shared);
    elf_end(dwarf->elf);
    g_clear_pointer(&dwarf->image, g_bytes_unref);
    if (dwarf->descriptor >= 0)
        close(dwarf->descriptor);
    g_free(dwarf);
}

/* The rest of a line table's header. Reading past its end gives zeros. */
struct header {
    const uint8_t *next, *end;
    size_t offset_size;
};

static const uint8_t *take(struct header *header, uint64_t size)
{
    bool fits = size <= (uint64_t)(header->end - header->next);
    header->next = fits ? header->next + size : header->end;
    return fits ? header->next - size : NULL;
}

static uint64_t take_fixed(struct header *header, size_t size)
{
    uint64_t value = 0;
    const uint8_t *bytes = take(header, size);
    if (bytes)
        memcpy(&value, bytes, size);
    return value;
}

static uint64_t take_leb(struct header *header)
{
    uint64_t value = 0;
    for (unsigned shift = 0, byte = 0x80; byte & 0x80 && shift < 64; shift += 7)
        value |= (uint64_t)((byte = take_fixed(header, 1)) & 0x7f) << shift;
    return value;
}

/* Knows the forms that compilers use here. Any other ends the header. */
static const uint8_t *take_field(struct header *header, uint64_t form)
{
    const uint8_t *start = header->next;
    switch (form) {
    case DW_FORM_string:
        return take(header, strnlen((const char *)start, header->end - start) + 1);
    case DW_FORM_line_strp:
    case DW_FORM_strp:
        return take(header, header->offset_size);
    case DW_FORM_udata:
        take_leb(header);
        return start;
    case DW_FORM_data1:
        return take(header, 1);
    case DW_FORM_data2:
        return take(header, 2);
    case DW_FORM_data16:
        return take(header, LINES_MD5_SIZE);
    default:
        return take(header, UINT64_MAX);
    }
}

/* Folders and files are both a list of (content, form) pairs, a count, and that many entries. */
static void take_entries(struct header *header, GByteArray *checksums)
{
    unsigned field_count = take_fixed(header, 1);
    struct header formats = *header;
    for (unsigned i = 0; i < 2 * field_count; i++)
        take_leb(header);
    for (uint64_t left = take_leb(header); left && field_count && header->next < header->end;
         left--) {
        struct header format = formats;
        for (unsigned i = 0; i < field_count; i++) {
            uint64_t content = take_leb(&format), form = take_leb(&format);
            const uint8_t *field = take_field(header, form);
            if (field && content == DW_LNCT_MD5 && form == DW_FORM_data16)
                g_byte_array_append(checksums, field, LINES_MD5_SIZE);
        }
    }
}

/* See DWARF 5, section 6.2.4. */
GByteArray *lines_dwarf_checksums(Dwarf_Die *unit)
{
    enum {
        FIELDS_BEFORE_OPCODES = 5
    };
    Dwarf_Attribute attribute;
    Dwarf_Word offset;
    GElf_Shdr section;
    Elf *elf = dwarf_getelf(dwarf_cu_getdwarf(unit->cu));
    Elf_Data *data = elf_getdata(find_section(elf, ".debug_line", &section), NULL);
    if (!data || !data->d_buf ||
        dwarf_formudata(dwarf_attr(unit, DW_AT_stmt_list, &attribute), &offset))
        return NULL;
    struct header header = {data->d_buf, (uint8_t *)data->d_buf + data->d_size, 4};
    take(&header, offset);
    if (take_fixed(&header, 4) == UINT32_MAX)
        take(&header, header.offset_size = 8);
    if (take_fixed(&header, 2) != 5)
        return NULL;
    take(&header, 2 + header.offset_size + FIELDS_BEFORE_OPCODES);
    take(&header, take_fixed(&header, 1) - 1);
    GByteArray *checksums = g_byte_array_new();
    take_entries(&header, checksums);
    take_entries(&header, checksums);
    return checksums;
}
