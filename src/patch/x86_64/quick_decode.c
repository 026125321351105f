#include "patch/x86_64/quick_decode.h"

#include <string.h>

enum {
    OPERAND_SIZE_PREFIX = 0x66,
    ESCAPE = 0x0f,
    REX = 0x40,
    REX_WIDE = 8
};

/*
 * What follows each opcode, sixteen to a line:
 *
 *   .  nothing            m  a ModRM operand                j  a jump's distance, in a byte
 *   b  a byte             B  ModRM and a byte               J  the same, in four
 *   z  2 or 4 bytes       Z  ModRM and 2 or 4 bytes         c  a call's distance
 *   v  2, 4 or 8 bytes    g  ModRM, which tells the rest    ?  it is left to a full decoder
 */
// clang-format off
static const char one_byte[256 + 1] =
    "mmmmbz??mmmmbz??" "mmmmbz??mmmmbz??" "mmmmbz??mmmmbz??" "mmmmbz??mmmmbz??"
    "????????????????" "................" "???m????zZbB????" "jjjjjjjjjjjjjjjj"
    "BZ?Bmmmmmmmm?m??" "..........??????" "????....bz......" "bbbbbbbbvvvvvvvv"
    "BB?.??gg?.??.???" "mmmm????????????" "????????cJ?j????" "??????gg???????m";
static const char escaped[256 + 1] =
    "?????.?????.????" "mmmmmmmm??????mm" "????????mmmmmmmm" "????????????????"
    "mmmmmmmmmmmmmmmm" "mmmmmmmmmmmmmmmm" "mmmmmmmmmmmmmmmm" "BBBBmmm???????mm"
    "JJJJJJJJJJJJJJJJ" "mmmmmmmmmmmmmmmm" "???mBm?????mBm?m" "mm?m??mm??Bmmmmm"
    "mmB?BBB?........" "?mmmmmmmmmmmmmmm" "mmmmmmmmmmmmmmmm" "?mmmmmmmmmmmmmm?";
// clang-format on

static char form_in_group(uint8_t opcode, uint8_t modrm)
{
    unsigned operation = modrm >> 3 & 7;
    if (operation == 0) /* mov or test, with a constant */
        return opcode & 1 ? 'Z' : 'B';
    return opcode >= 0xf6 && operation > 1 ? 'm' : '?';
}

static bool is_rip_relative(uint8_t modrm)
{
    return (modrm & 0xc7) == 5;
}

/* Of the ModRM byte, with its SIB byte and displacement. */
static unsigned operand_length(const uint8_t *bytes)
{
    static const uint8_t displacements[] = {0, 1, 4, 0};
    unsigned mod = bytes[0] >> 6, has_sib = mod != 3 && (bytes[0] & 7) == 4;
    bool has_no_base = mod == 0 && (bytes[has_sib] & 7) == 5;
    return 1 + has_sib + displacements[mod] + 4 * has_no_base;
}

static int32_t load_int32(const uint8_t *bytes)
{
    int32_t value;
    memcpy(&value, bytes, sizeof value);
    return value;
}

unsigned quick_decode(const uint8_t *bytes, uint64_t address,
                      struct disassembly_reference *reference)
{
    static const uint8_t fixed_bytes[128] = {['b'] = 1, ['B'] = 1, ['j'] = 1, ['J'] = 4, ['c'] = 4};
    bool is_narrow = bytes[0] == OPERAND_SIZE_PREFIX;
    const uint8_t *at = bytes + (is_narrow || (bytes[0] & 0xfe) == 0xf2);
    bool has_rex = (*at & 0xf0) == REX, is_wide = has_rex && *at & REX_WIDE;
    at += has_rex;
    bool is_escaped = *at == ESCAPE;
    at += is_escaped;
    uint8_t opcode = *at++;
    char form = (is_escaped ? escaped : one_byte)[opcode];
    if (form == 'g')
        form = form_in_group(opcode, *at);
    bool is_far = form == 'J' || form == 'c', has_modrm = form == 'm' || form == 'B' || form == 'Z';
    if (form == '?' || (is_far && is_narrow))
        return 0;

    unsigned length = (unsigned)(at - bytes) + (has_modrm ? operand_length(at) : 0);
    if (form == 'z' || form == 'Z' || form == 'v')
        length += is_wide ? (form == 'v' ? 8 : 4) : is_narrow ? 2 : 4;
    length += fixed_bytes[(uint8_t)form];

    reference->is_jump = form == 'j' || form == 'J';
    reference->target = is_far                              ? address + length + load_int32(at)
                        : form == 'j'                       ? address + length + (int8_t)*at
                        : has_modrm && is_rip_relative(*at) ? address + length + load_int32(at + 1)
                                                            : 0;
    return length;
}
