/* The structures are those of Ruby's vm_core.h and iseq.c, from 3.1 to 4.0. */
#include "sample/ruby_line.h"

#include <string.h>

#include "process/peek.h"

enum {
    CONTEXT_FRAME = 16,
    ISEQ_BODY = 16,
    TYPE_MASK = 0x1f,
    TYPE_STRING = 5,
    TYPE_ARRAY = 7,
    /* A string with this flag has its text elsewhere, and an array with it has its items within. */
    FLAG_LAYOUT = 0x2000,
    MAX_BUILT_IN_FRAMES = 8,
    /* The index from an instruction to its entry has the ranks of the first few in fields of 7
     * bits, and then a block for each 512. */
    DIRECT_RANKS = 54,
    RANKS_IN_A_WORD = 9,
    BLOCK_BITS = 512,
    ENTRY_BYTES = 12
};

struct frame {
    uint64_t pc, sp, iseq;
};

struct body {
    uint32_t type, words;
    uint64_t instructions, unused_1[6], path, unused_2[2];
    uint32_t first_line, unused_3[5];
    uint64_t rest[5]; /* struct line_table, which is one word later in 3.1 */
};

struct line_table {
    uint64_t entries, unused;
    uint32_t count;
    uint64_t index;
};

struct rank_block {
    uint32_t rank;
    uint64_t word_ranks, bits[BLOCK_BITS / 64];
};

/* How many entries start at or before an instruction. */
static uint64_t rank_of(pid_t tid, uint64_t index, uint64_t position)
{
    if (position < DIRECT_RANKS)
        return peek_word(tid, index + position / RANKS_IN_A_WORD * sizeof(uint64_t)) >>
                   position % RANKS_IN_A_WORD * 7 &
               0x7f;
    struct rank_block block;
    uint64_t blocks = index + DIRECT_RANKS / RANKS_IN_A_WORD * sizeof(uint64_t);
    position -= DIRECT_RANKS;
    if (!peek(tid, blocks + position / BLOCK_BITS * sizeof block, &block, sizeof block))
        return 0;
    uint64_t word = position % BLOCK_BITS / 64;
    return block.rank + (word ? block.word_ranks >> 9 * (word - 1) & 0x1ff : 0) +
           __builtin_popcountll(block.bits[word] << (63 - position % 64));
}

static uint32_t find_line(pid_t tid, const struct line_table *table, uint64_t position)
{
    uint64_t rank = table->count > 1 ? rank_of(tid, table->index, position) : 1;
    return rank && rank <= table->count
               ? (uint32_t)peek_word(tid, table->entries + (rank - 1) * ENTRY_BYTES)
               : 0;
}

static bool read_string(pid_t tid, unsigned version, uint64_t string, char text[PATH_MAX])
{
    uint64_t words[4];
    if (!peek(tid, string, words, sizeof words) || (words[0] & TYPE_MASK) != TYPE_STRING)
        return false;
    uint64_t embedded = string + (version == 301 ? 16 : 24);
    return memchr(text, '\0',
                  peek_some(tid, words[0] & FLAG_LAYOUT ? words[3] : embedded, text, PATH_MAX));
}

/* A path is a string, or an array of the path as given and the real one, which may be nil. */
static bool read_path(pid_t tid, unsigned version, uint64_t path, char text[PATH_MAX])
{
    uint64_t flags = peek_word(tid, path);
    if ((flags & TYPE_MASK) != TYPE_ARRAY)
        return read_string(tid, version, path, text);
    uint64_t items = flags & FLAG_LAYOUT ? path + 16 : peek_word(tid, path + 32);
    return read_string(tid, version, peek_word(tid, items + 8), text) ||
           read_string(tid, version, peek_word(tid, items), text);
}

static bool read_frame(pid_t tid, unsigned version, struct frame frame,
                       struct interpreter_place *place)
{
    struct body body;
    struct line_table table;
    if (!peek(tid, peek_word(tid, frame.iseq + ISEQ_BODY), &body, sizeof body))
        return false;
    /* The pc is past the instruction that is running. */
    uint64_t position = (frame.pc - body.instructions) / sizeof(uint64_t);
    if (position > body.words)
        return false;
    memcpy(&table, &body.rest[version == 301], sizeof table);
    place->first_line = body.first_line >> (version == 301); /* there it is a tagged integer */
    place->line = find_line(tid, &table, position ? position - 1 : 0);
    return read_path(tid, version, body.path, place->file);
}

/* A method in C has no pc, and one that Ruby defines in Ruby has no file. Both are passed over. */
bool ruby_line_read(pid_t tid, const struct interpreter_frames *frames,
                    struct interpreter_place *place)
{
    uint64_t address = peek_word(tid, peek_word(tid, frames->root) + CONTEXT_FRAME);
    for (int i = 0; i < MAX_BUILT_IN_FRAMES; i++, address += frames->ruby.frame_size) {
        struct frame frame;
        if (!peek(tid, address, &frame, sizeof frame))
            return false;
        if (!frame.pc)
            continue;
        if (!read_frame(tid, frames->version, frame, place))
            return false;
        if (place->file[0] != '<')
            return place->line;
    }
    return false;
}
