/* The formats of the line tables are those of CPython's Objects/lnotab_notes.txt and, from 3.11, of
 * its notes on code objects. */
#include "sample/python_line.h"

#include <glib.h>
#include <string.h>

#include "process/peek.h"

enum {
    HEAD_BYTES = 256, /* of a frame or a code object: enough for every field that is read */
    MAX_TABLE_BYTES = 1 << 18,
    INSTRUCTION_BYTES = 2,
    REFERENCE_TAG = 7, /* from 3.14, in a frame's reference to its code */
    /* After an object's header: the contents of bytes. After the place of ASCII text: the pointer
     * to the UTF-8 form of a string that is not ASCII. */
    BYTES_CONTENTS = 16,
    STRING_UTF8 = 8,
    /* From 3.14, a free-threaded build gives each thread a copy of the instructions. A frame has
     * the index of its copy, and the array of copies, after its size, comes just before the first.
     */
    USUAL_HEADER_BYTES = 16,
    FRAME_COPY_INDEX = 72,
    NO_LINE = INT32_MIN
};

struct head {
    uint8_t bytes[HEAD_BYTES];
};

static bool read_head(pid_t tid, uint64_t address, struct head *head)
{
    *head = (struct head){0};
    return peek_some(tid, address, head, sizeof *head);
}

static uint64_t word_at(const struct head *head, size_t offset)
{
    uint64_t word = 0;
    if (offset <= sizeof *head - sizeof word)
        memcpy(&word, head->bytes + offset, sizeof word);
    return word;
}

/* Each of these returns how many lines after the first the instruction at `offset` is. */

static int64_t find_line_309(const uint8_t *at, const uint8_t *end, uint64_t offset)
{
    int64_t line = 0;
    for (uint64_t start = 0; at + 1 < end && (start += at[0]) <= offset; at += 2)
        line += (int8_t)at[1];
    return line;
}

static int64_t find_line_310(const uint8_t *at, const uint8_t *end, uint64_t offset)
{
    int64_t line = 0;
    for (uint64_t after = 0; at + 1 < end; at += 2) {
        bool has_line = (int8_t)at[1] != INT8_MIN;
        line += has_line ? (int8_t)at[1] : 0;
        if ((after += at[0]) > offset)
            return has_line ? line : NO_LINE;
    }
    return NO_LINE;
}

/* Six bits to a byte, the lowest first. The number's own lowest bit is its sign. */
static int64_t read_signed(const uint8_t *at, const uint8_t *end)
{
    uint64_t number = 0;
    for (unsigned shift = 0; at < end && shift < 32; shift += 6) {
        number |= (uint64_t)(*at & 63) << shift;
        if (!(*at++ & 64))
            break;
    }
    return number & 1 ? -(int64_t)(number >> 1) : (int64_t)(number >> 1);
}

/* Only an entry's first byte has the top bit. It holds a form and a number of instructions. */
static int64_t find_line_311(const uint8_t *at, const uint8_t *end, uint64_t offset)
{
    enum {
        FORM_SAME_LINE = 10, /* the two after it step by one line and by two */
        FORM_NO_COLUMNS = 13,
        FORM_LONG = 14,
        FORM_NO_LINE = 15
    };
    int64_t line = 0;
    for (uint64_t after = 0; at < end; at++) {
        int form = *at >> 3 & 15;
        if (!(*at & 128))
            continue;
        if (form == FORM_NO_COLUMNS || form == FORM_LONG)
            line += read_signed(at + 1, end);
        else if (form > FORM_SAME_LINE && form < FORM_NO_COLUMNS)
            line += form - FORM_SAME_LINE;
        if ((after += ((*at & 7) + 1ULL) * INSTRUCTION_BYTES) > offset)
            return form == FORM_NO_LINE ? NO_LINE : line;
    }
    return NO_LINE;
}

static int64_t find_line(pid_t tid, const struct interpreter_frames *frames, uint64_t table,
                         uint64_t offset)
{
    uint64_t body = table + frames->python.header_size, size = peek_word(tid, body);
    size = MIN(size, MAX_TABLE_BYTES);
    g_autofree uint8_t *bytes = g_malloc(size + 1);
    if (!peek(tid, body + BYTES_CONTENTS, bytes, size))
        return NO_LINE;
    return (frames->version == 309   ? find_line_309
            : frames->version == 310 ? find_line_310
                                     : find_line_311)(bytes, bytes + size, offset);
}

static bool read_string(pid_t tid, const struct python_frames *layout, uint64_t string,
                        char text[PATH_MAX])
{
    uint64_t length = peek_word(tid, string + layout->header_size),
             ascii = string + layout->ascii_text;
    if (length < PATH_MAX && peek(tid, ascii, text, length + 1) &&
        strnlen(text, length + 1) == length)
        return true;
    size_t size = peek_some(tid, peek_word(tid, ascii + STRING_UTF8), text, PATH_MAX);
    return memchr(text, '\0', size);
}

static uint64_t instructions_of(pid_t tid, const struct interpreter_frames *frames,
                                const struct head *frame, uint64_t code)
{
    uint64_t first = code + frames->python.code_instructions;
    if (frames->version < 314 || frames->python.header_size == USUAL_HEADER_BYTES)
        return first;
    uint64_t copies = peek_word(tid, first - sizeof(uint64_t));
    uint32_t index = (uint32_t)word_at(frame, FRAME_COPY_INDEX);
    return index ? peek_word(tid, copies + (1 + (uint64_t)index) * sizeof(uint64_t)) : first;
}

bool python_line_read(pid_t tid, const struct interpreter_frames *frames,
                      struct interpreter_place *place)
{
    const struct python_frames *layout = &frames->python;
    uint64_t address = peek_word(tid, frames->root);
    if (layout->holder_frame >= 0)
        address = peek_word(tid, address + layout->holder_frame);
    struct head frame, code;
    if (!read_head(tid, address, &frame))
        return false;
    address = word_at(&frame, layout->frame_code) & ~(uint64_t)REFERENCE_TAG;
    if (!read_head(tid, address, &code))
        return false;

    /* The position is an offset in 3.9, an index in 3.10, and an address from then on. */
    uint64_t position = word_at(&frame, layout->frame_position);
    uint64_t offset = frames->version > 310
                          ? position - instructions_of(tid, frames, &frame, address)
                          : (uint64_t)MAX((int32_t)position, 0) *
                                (frames->version == 310 ? INSTRUCTION_BYTES : 1);
    int64_t step = find_line(tid, frames, word_at(&code, layout->code_line_table), offset);
    place->first_line = (uint32_t)word_at(&code, layout->code_first_line);
    place->line = (uint32_t)(place->first_line + step);
    return step != NO_LINE &&
           read_string(tid, layout, word_at(&code, layout->code_file), place->file);
}
