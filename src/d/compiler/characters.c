/* Names the characters that web pages and word processors put in place of plain ones. */
#include <string.h>

#include "d/compiler/compiler.h"

static const struct lookalike {
    gunichar first, last;
    const char *name, *advice;
} lookalikes[] = {
    {0x00a0, 0x00a0, "a no-break space", "type a plain space"},
    {0x00ad, 0x00ad, "a soft hyphen", "delete it"},
    {0x00d7, 0x00d7, "a multiplication sign", "type *"},
    {0x2000, 0x200a, "a typographic space", "type a plain space"},
    {0x200b, 0x200f, "an invisible character", "delete it"},
    {0x2010, 0x2015, "a typographic dash", "type -"},
    {0x2018, 0x201b, "a curly quote", "type '"},
    {0x201c, 0x201f, "a curly quote", "type \""},
    {0x2026, 0x2026, "an ellipsis", "type ..."},
    {0x202f, 0x202f, "a narrow no-break space", "type a plain space"},
    {0x2060, 0x2060, "an invisible character", "delete it"},
    {0x2192, 0x2192, "an arrow", "type ->"},
    {0x2212, 0x2212, "a minus sign", "type -"},
    {0x3000, 0x3000, "an ideographic space", "type a plain space"},
    {0xfeff, 0xfeff, "a byte order mark", "delete it"},
    {0xff01, 0xff5e, "a full-width character", "type the plain one"},
};

static const struct lookalike *find_lookalike(gunichar character)
{
    for (size_t i = 0; i < G_N_ELEMENTS(lookalikes); i++)
        if (character >= lookalikes[i].first && character <= lookalikes[i].last)
            return &lookalikes[i];
    return NULL;
}

void d_refuse_character(struct d_compiler *compiler, struct d_location location, const char *text)
{
    gunichar character = g_utf8_get_char_validated(text, -1);
    const struct lookalike *lookalike = find_lookalike(character);
    if (lookalike)
        d_fail(compiler, location, "D_SYNTAX", "syntax error near %s (U+%04X): %s", lookalike->name,
               character, lookalike->advice);
    else if (g_unichar_validate(character))
        d_fail(compiler, location, "D_SYNTAX", "syntax error near \"%.*s\" (U+%04X)",
               (int)(g_utf8_next_char(text) - text), text, character);
    else
        d_fail(compiler, location, "D_SYNTAX",
               "syntax error near the byte 0x%02x, which is not UTF-8", (uint8_t)*text);
}

bool d_check_characters(struct d_compiler *compiler, struct d_location location, const char *text)
{
    for (; *text; text++) {
        if (find_lookalike(g_utf8_get_char_validated(text, -1))) {
            d_refuse_character(compiler, location, text);
            return false;
        }
    }
    return true;
}
