/*
 * json(text, selector), as illumos defines it. The selector is a path such as a.b[2].c, in which
 * .2 and [2] mean the same. The result is the text of the value, and a string comes without its
 * quotes but with its escapes.
 *
 * The text is read once and no further than the value, since it may have been cut at strsize. There
 * is no recursion: an object or array that is not on the path is skipped by counting brackets.
 */
#include <string.h>

#include "d/vm/vm.h"

struct cursor {
    const char *at, *end;
};

/* NUL at the end. */
static char peek(const struct cursor *cursor)
{
    return cursor->at < cursor->end ? *cursor->at : '\0';
}

static bool is_in(char character, const char *set)
{
    while (*set && *set != character)
        set++;
    return *set;
}

static bool take_one(struct cursor *cursor, const char *set)
{
    bool found = is_in(peek(cursor), set);
    cursor->at += found;
    return found;
}

/* Returns whether there was at least one. */
static bool take_all(struct cursor *cursor, const char *set)
{
    const char *start = cursor->at;
    while (take_one(cursor, set))
        continue;
    return cursor->at != start;
}

#define SPACES " \t\n\r"
#define DIGITS "0123456789"

/* One of the punctuation marks in `set`, with the spaces around it. */
static bool take_mark(struct cursor *cursor, const char *set)
{
    take_all(cursor, SPACES);
    bool found = take_one(cursor, set);
    take_all(cursor, SPACES);
    return found;
}

static bool take_escape(struct cursor *cursor)
{
    if (!take_one(cursor, "u"))
        return take_one(cursor, "\"\\/bfnrt");
    for (int i = 0; i < 4; i++)
        if (!take_one(cursor, DIGITS "abcdefABCDEF"))
            return false;
    return true;
}

static bool take_string(struct cursor *cursor, struct text *contents)
{
    if (!take_one(cursor, "\""))
        return false;
    contents->bytes = cursor->at;
    while (peek(cursor) && peek(cursor) != '"')
        if (*cursor->at++ == '\\' && !take_escape(cursor))
            return false;
    contents->length = cursor->at - contents->bytes;
    return take_one(cursor, "\"");
}

static bool take_brackets(struct cursor *cursor)
{
    struct text unused;
    size_t depth = 0;
    do {
        if (take_one(cursor, "{["))
            depth++;
        else if (take_one(cursor, "}]"))
            depth--;
        else if (peek(cursor) && peek(cursor) != '"')
            cursor->at++;
        else if (!take_string(cursor, &unused))
            return false;
    } while (depth);
    return true;
}

static bool take_number(struct cursor *cursor)
{
    take_one(cursor, "-");
    if (!take_all(cursor, DIGITS) || (take_one(cursor, ".") && !take_all(cursor, DIGITS)))
        return false;
    if (!take_one(cursor, "eE"))
        return true;
    take_one(cursor, "+-");
    return take_all(cursor, DIGITS);
}

static bool take_word(struct cursor *cursor, const char *word)
{
    size_t length = strlen(word);
    if ((size_t)(cursor->end - cursor->at) < length || memcmp(cursor->at, word, length) != 0)
        return false;
    cursor->at += length;
    return true;
}

/* A number or a word counts only if something ends it, or 1024 cut short could pass for 10. */
static bool take_value(struct cursor *cursor, struct text *value)
{
    if (peek(cursor) == '"')
        return take_string(cursor, value);
    value->bytes = cursor->at;
    bool is_whole = is_in(peek(cursor), "{[")
                        ? take_brackets(cursor)
                        : (take_word(cursor, "true") || take_word(cursor, "false") ||
                           take_word(cursor, "null") || take_number(cursor)) &&
                              is_in(peek(cursor), SPACES ",]}");
    value->length = cursor->at - value->bytes;
    return is_whole;
}

static bool enter_member(struct cursor *cursor, struct text wanted)
{
    for (struct text name, unused; take_string(cursor, &name) && take_mark(cursor, ":");) {
        if (name.length == wanted.length && !memcmp(name.bytes, wanted.bytes, name.length))
            return true;
        if (!take_value(cursor, &unused) || !take_mark(cursor, ","))
            break;
    }
    return false;
}

static bool enter_element(struct cursor *cursor, struct text wanted)
{
    uint64_t index = 0;
    for (size_t i = 0; i < wanted.length; i++) {
        if (!is_in(wanted.bytes[i], DIGITS) || index > UINT32_MAX)
            return false;
        index = 10 * index + (wanted.bytes[i] - '0');
    }
    for (struct text unused; index; index--)
        if (!take_value(cursor, &unused) || !take_mark(cursor, ","))
            return false;
    return wanted.length;
}

static struct text take_step(struct cursor *path)
{
    struct text step = {path->at, 0};
    for (; peek(path) && !is_in(peek(path), ".[]"); path->at++)
        step.length++;
    take_all(path, "]");
    return step;
}

uint64_t vm_json(struct vm *vm, struct text text, struct text selector)
{
    struct cursor cursor = {text.bytes, text.bytes + text.length};
    struct cursor path = {selector.bytes, selector.bytes + selector.length};
    struct text value;

    take_one(&path, "[");
    do {
        struct text step = take_step(&path);
        if (take_mark(&cursor, "{") ? !enter_member(&cursor, step)
                                    : !take_mark(&cursor, "[") || !enter_element(&cursor, step))
            return 0;
    } while (take_one(&path, ".["));
    return !peek(&path) && take_value(&cursor, &value) ? vm_string(vm, value) : 0;
}
