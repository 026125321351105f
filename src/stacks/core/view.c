#include "stacks/core/view.h"

#include <glib.h>
#include <string.h>

#include "process/peek.h"

enum {
    MAX_TEXT_LENGTH = 4096,
    SEAM_BYTES = 512,
    MAX_STACK_BYTES = 1 << 30
};

void view_begin(struct view *view, pid_t tid, uint64_t sp, const uint8_t *stack, size_t stack_bytes,
                enum view_rest rest)
{
    view->tid = tid;
    view->sp = sp;
    view->stack = stack;
    view->stack_bytes = stack_bytes;
    view->rest = rest;
    memset(view->addresses, 0xff, sizeof view->addresses);
}

bool view_read(struct view *view, uint64_t address, void *bytes, size_t size)
{
    for (size_t done = 0, part; done < size; done += part) {
        uint64_t offset = (address + done) % VIEW_BLOCK_BYTES, start = address + done - offset;
        size_t slot = start / VIEW_BLOCK_BYTES % VIEW_BLOCKS;
        if (view->addresses[slot] != start) {
            if (!start || !peek(view->tid, start, view->blocks[slot], VIEW_BLOCK_BYTES))
                return false;
            view->addresses[slot] = start;
        }
        part = MIN(size - done, VIEW_BLOCK_BYTES - offset);
        memcpy((char *)bytes + done, view->blocks[slot] + offset, part);
    }
    return true;
}

uint64_t view_number(struct view *view, uint64_t address, size_t size)
{
    uint64_t number = 0;
    return view_read(view, address, &number, size) ? number : 0;
}

uint64_t view_word(struct view *view, uint64_t address)
{
    return view_number(view, address, sizeof(uint64_t));
}

char *view_text(struct view *view, uint64_t address, uint64_t length, unsigned width)
{
    g_autoptr(GString) text = g_string_new(NULL);
    size_t size = MAX(width, 1);
    for (uint64_t i = 0; i < MIN(length, MAX_TEXT_LENGTH); i++) {
        gunichar character = 0;
        if (!view_read(view, address + i * size, &character, size))
            return NULL;
        if (!character)
            break;
        if (width)
            g_string_append_unichar(text, g_unichar_validate(character) ? character : 0xfffd);
        else
            g_string_append_c(text, (char)character);
    }
    return g_string_free(g_steal_pointer(&text), FALSE);
}

char *view_string(struct view *view, uint64_t address)
{
    return view_text(view, address, MAX_TEXT_LENGTH, 0);
}

/* A thread that had returned past the end of the copy would have written over that end. */
static bool seam_is_intact(struct view *view)
{
    uint8_t now[SEAM_BYTES];
    size_t offset = view->stack_bytes - sizeof now;
    return view->stack_bytes >= sizeof now && view_read(view, view->sp + offset, now, sizeof now) &&
           !memcmp(now, view->stack + offset, sizeof now);
}

bool view_stack_word(struct view *view, uint64_t address, uint64_t *word)
{
    uint64_t offset = address - view->sp;
    if (offset < view->stack_bytes && view->stack_bytes - offset >= sizeof *word) {
        memcpy(word, view->stack + offset, sizeof *word);
        return true;
    }
    if (view->rest == VIEW_UNCHECKED && offset < MAX_STACK_BYTES)
        view->rest = seam_is_intact(view) ? VIEW_STILL : VIEW_MOVED;
    return view->rest == VIEW_STILL && view_read(view, address, word, sizeof *word);
}
