/* libdw finds the frame at an address, but neither lists FDEs with their ranges nor reads LSDAs. */
#include "symbols/unwind.h"

#include <dwarf.h>
#include <string.h>

#define DWARF_RSP      7
#define ENCODING_FORM  0x0f
#define ENCODING_BASE  0x70
#define PRIMARY_OPCODE 0xc0

/* Reads past the end give zeros and set `failed`. */
struct reader {
    const uint8_t *next, *end;
    uint64_t address; /* of `next` */
    bool failed;
};

struct frame_state {
    uint64_t cfa_register;
    int64_t cfa_offset;
    bool no_caller;
};

struct cie {
    uint64_t address;
    uint8_t address_encoding, lsda_encoding;
    bool has_augmentation, is_signal_frame;
    int64_t data_alignment;
    uint64_t return_register;
    struct frame_state state;
};

static struct reader reader_at(const struct binary *binary, uint64_t address)
{
    size_t size;
    const uint8_t *bytes = binary_bytes_from(binary, address, &size);
    return (struct reader){bytes, bytes ? bytes + size : NULL, address, !bytes};
}

static bool has_more(const struct reader *reader)
{
    return !reader->failed && reader->next < reader->end;
}

/* Splits off the next `size` bytes. */
static struct reader take(struct reader *reader, uint64_t size)
{
    if (reader->failed || size > (uint64_t)(reader->end - reader->next)) {
        reader->failed = true;
        return *reader;
    }
    struct reader part = {reader->next, reader->next + size, reader->address, false};
    reader->next += size;
    reader->address += size;
    return part;
}

static uint64_t read_fixed(struct reader *reader, size_t size)
{
    uint64_t value = 0;
    struct reader part = take(reader, size);
    if (!part.failed)
        memcpy(&value, part.next, size);
    return value;
}

static uint64_t read_leb(struct reader *reader, bool is_signed)
{
    uint64_t value = 0, byte = 0x80;
    unsigned shift = 0;
    for (; (byte & 0x80) && shift < 64; shift += 7) {
        byte = read_fixed(reader, 1);
        value |= (byte & 0x7f) << shift;
    }
    return is_signed && (byte & 0x40) && shift < 64 ? value | UINT64_MAX << shift : value;
}

static uint64_t read_form(struct reader *reader, uint8_t encoding)
{
    switch (encoding & ENCODING_FORM) {
    case DW_EH_PE_uleb128:
        return read_leb(reader, false);
    case DW_EH_PE_sleb128:
        return read_leb(reader, true);
    case DW_EH_PE_udata2:
        return read_fixed(reader, 2);
    case DW_EH_PE_sdata2:
        return (int16_t)read_fixed(reader, 2);
    case DW_EH_PE_udata4:
        return read_fixed(reader, 4);
    case DW_EH_PE_sdata4:
        return (int32_t)read_fixed(reader, 4);
    default:
        return read_fixed(reader, 8);
    }
}

static uint64_t read_pointer(struct reader *reader, uint8_t encoding)
{
    if (encoding == DW_EH_PE_omit)
        return 0;
    uint64_t place = reader->address, value = read_form(reader, encoding);
    return value && (encoding & ENCODING_BASE) == DW_EH_PE_pcrel ? place + value : value;
}

/* Applies one call frame instruction. Returns false at the first that leaves the first address. */
static bool apply_instruction(struct reader *reader, const struct cie *cie,
                              struct frame_state *state)
{
    uint8_t opcode = read_fixed(reader, 1);
    switch (opcode & PRIMARY_OPCODE ? opcode & PRIMARY_OPCODE : opcode) {
    case DW_CFA_nop:
    case DW_CFA_restore:
    case DW_CFA_remember_state:
        return true;
    case DW_CFA_advance_loc:
        return opcode == DW_CFA_advance_loc;
    case DW_CFA_def_cfa:
        state->cfa_register = read_leb(reader, false);
        state->cfa_offset = read_leb(reader, false);
        return true;
    case DW_CFA_def_cfa_register:
        state->cfa_register = read_leb(reader, false);
        return true;
    case DW_CFA_def_cfa_offset:
        state->cfa_offset = read_leb(reader, false);
        return true;
    case DW_CFA_def_cfa_offset_sf:
        state->cfa_offset = read_leb(reader, true) * cie->data_alignment;
        return true;
    case DW_CFA_def_cfa_expression:
        state->cfa_register = UINT64_MAX;
        return false;
    case DW_CFA_undefined:
        state->no_caller |= read_leb(reader, false) == cie->return_register;
        return true;
    case DW_CFA_offset_extended:
    case DW_CFA_offset_extended_sf:
    case DW_CFA_register:
        read_leb(reader, false);
        /* fall through */
    case DW_CFA_offset:
    case DW_CFA_same_value:
    case DW_CFA_GNU_args_size:
        read_leb(reader, false);
        return true;
    default:
        return false;
    }
}

static void apply_initial(struct reader *reader, const struct cie *cie, struct frame_state *state)
{
    while (has_more(reader) && apply_instruction(reader, cie, state))
        continue;
}

static struct reader read_record(struct reader *reader)
{
    uint64_t size = read_fixed(reader, 4);
    return take(reader, size == UINT32_MAX ? read_fixed(reader, 8) : size);
}

static void read_augmentation(struct reader *record, struct reader letters, struct cie *cie)
{
    cie->has_augmentation = read_fixed(&letters, 1) == 'z';
    if (!cie->has_augmentation)
        return;
    struct reader data = take(record, read_leb(record, false));
    for (char letter; (letter = read_fixed(&letters, 1));) {
        if (letter == 'R')
            cie->address_encoding = read_fixed(&data, 1);
        else if (letter == 'L')
            cie->lsda_encoding = read_fixed(&data, 1);
        else if (letter == 'P')
            read_pointer(&data, read_fixed(&data, 1));
        else if (letter == 'S')
            cie->is_signal_frame = cie->state.no_caller = true;
    }
}

static struct cie read_cie(const struct binary *binary, uint64_t address)
{
    struct cie cie = {.address = address, .lsda_encoding = DW_EH_PE_omit};
    struct reader file = reader_at(binary, address), record = read_record(&file);
    take(&record, 4);
    uint8_t version = read_fixed(&record, 1);
    struct reader letters = record;
    while (read_fixed(&record, 1))
        continue;
    read_leb(&record, false);
    cie.data_alignment = read_leb(&record, true);
    cie.return_register = version == 1 ? read_fixed(&record, 1) : read_leb(&record, false);
    read_augmentation(&record, letters, &cie);
    apply_initial(&record, &cie, &cie.state);
    return cie;
}

static void read_landing_pads(struct reader lsda, uint64_t function, GArray *landing_pads)
{
    uint8_t encoding = read_fixed(&lsda, 1);
    uint64_t base = encoding == DW_EH_PE_omit ? function : read_pointer(&lsda, encoding);
    if (read_fixed(&lsda, 1) != DW_EH_PE_omit)
        read_leb(&lsda, false);
    encoding = read_fixed(&lsda, 1);
    for (struct reader sites = take(&lsda, read_leb(&lsda, false)); has_more(&sites);) {
        read_form(&sites, encoding);
        read_form(&sites, encoding);
        uint64_t pad = base + read_form(&sites, encoding);
        read_leb(&sites, false);
        if (pad != base && !sites.failed)
            g_array_append_val(landing_pads, pad);
    }
}

static struct unwind_range read_fde(const struct binary *binary, struct reader *record,
                                    const struct cie *cie, GArray *landing_pads)
{
    struct unwind_range range = {.address = read_pointer(record, cie->address_encoding)};
    range.size = read_form(record, cie->address_encoding);
    if (cie->has_augmentation) {
        struct reader data = take(record, read_leb(record, false));
        uint64_t lsda = read_pointer(&data, cie->lsda_encoding);
        if (lsda && landing_pads)
            read_landing_pads(reader_at(binary, lsda), range.address, landing_pads);
    }
    /* Unwinders look a byte before a return address, so a trampoline's FDE starts that early. */
    if (cie->is_signal_frame && range.size) {
        range.address++;
        range.size--;
    }
    struct frame_state state = cie->state;
    apply_initial(record, cie, &state);
    if (state.no_caller)
        range.start = UNWIND_NO_CALLER;
    else if (state.cfa_register != DWARF_RSP || state.cfa_offset != sizeof(uint64_t))
        range.start = UNWIND_MID_FRAME;
    return range;
}

/* Static programs have only the section, and files without sections only the segment. */
static struct reader find_frames(const struct binary *binary)
{
    const Elf64_Shdr *section = binary_section(binary, ".eh_frame");
    if (section) {
        struct reader reader = reader_at(binary, section->sh_addr);
        return take(&reader, section->sh_size);
    }
    const Elf64_Phdr *segment = binary_segment(binary, PT_GNU_EH_FRAME);
    if (!segment)
        return (struct reader){.failed = true};
    struct reader header = reader_at(binary, segment->p_vaddr);
    uint8_t encoding = read_fixed(&header, 4) >> 8;
    return reader_at(binary, read_pointer(&header, encoding));
}

GArray *unwind_ranges(const struct binary *binary, GArray *landing_pads)
{
    GArray *ranges = g_array_new(FALSE, FALSE, sizeof(struct unwind_range));
    struct cie cie = {0};
    for (struct reader frames = find_frames(binary); has_more(&frames);) {
        struct reader record = read_record(&frames);
        uint64_t place = record.address, distance_to_cie = read_fixed(&record, 4);
        if (record.failed)
            break;
        if (!distance_to_cie)
            continue;
        if (cie.address != place - distance_to_cie)
            cie = read_cie(binary, place - distance_to_cie);
        struct unwind_range range = read_fde(binary, &record, &cie, landing_pads);
        if (range.size && !record.failed)
            g_array_append_val(ranges, range);
    }
    return ranges;
}

bool unwind_range_before(const struct binary *binary, uint64_t address, struct unwind_range *range)
{
    /* Each entry has the distances from the header to some code and to its FDE. */
    int32_t entry[2];
    const Elf64_Phdr *segment = binary_segment(binary, PT_GNU_EH_FRAME);
    if (!segment)
        return false;
    struct reader header = reader_at(binary, segment->p_vaddr);
    uint32_t encodings = read_fixed(&header, 4);
    read_pointer(&header, encodings >> 8 & 0xff);
    uint32_t count = read_pointer(&header, encodings >> 16 & 0xff), low = 0;
    struct reader table = take(&header, count * sizeof entry);
    if (table.failed || encodings >> 24 != (DW_EH_PE_datarel | DW_EH_PE_sdata4))
        return false;
    for (uint32_t high = count; low < high;) {
        uint32_t middle = low + (high - low) / 2;
        memcpy(entry, table.next + middle * sizeof entry, sizeof entry);
        if (segment->p_vaddr + entry[0] <= address)
            low = middle + 1;
        else
            high = middle;
    }
    *range = (struct unwind_range){0};
    if (!low)
        return true;
    memcpy(entry, table.next + (low - 1) * sizeof entry, sizeof entry);
    struct reader file = reader_at(binary, segment->p_vaddr + entry[1]);
    struct reader record = read_record(&file);
    uint64_t place = record.address;
    struct cie cie = read_cie(binary, place - read_fixed(&record, 4));
    struct unwind_range found = read_fde(binary, &record, &cie, NULL);
    if (!record.failed)
        *range = found;
    return true;
}
