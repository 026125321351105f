/* The subroutines that take or give strings. Their results are in scratch memory. */
#include <string.h>
#include <sys/socket.h>

#include "d/vm/vm.h"

#define LITERAL(bytes) ((struct text){bytes, sizeof(bytes) - 1})

static struct text slice(struct text text, size_t start, size_t end)
{
    return (struct text){text.bytes + start, end - start};
}

static bool equals(struct text left, struct text right)
{
    return left.length == right.length && !memcmp(left.bytes, right.bytes, left.length);
}

/* NULL is the empty string here. */
static int64_t compare(struct vm *vm, uint64_t first, uint64_t second)
{
    struct text left = first ? vm_text(vm, first) : LITERAL("");
    struct text right = second ? vm_text(vm, second) : LITERAL("");
    int order =
        memcmp(left.bytes, right.bytes, left.length < right.length ? left.length : right.length);
    return order ? order : (int64_t)left.length - (int64_t)right.length;
}

/* Moves `end` back over slashes, or over anything else. */
static size_t skip_back(struct text path, size_t end, bool slashes)
{
    while (end && (path.bytes[end - 1] == '/') == slashes)
        end--;
    return end;
}

static struct text base_name(struct text path)
{
    size_t end = skip_back(path, path.length, true);
    if (!end)
        return path.length ? LITERAL("/") : LITERAL(".");
    return slice(path, skip_back(path, end, false), end);
}

static struct text directory_name(struct text path)
{
    size_t end = skip_back(path, skip_back(path, skip_back(path, path.length, true), false), true);
    if (!end)
        return path.length && path.bytes[0] == '/' ? LITERAL("/") : LITERAL(".");
    return slice(path, 0, end);
}

/* Collapses "//", "/./" and "/name/../" without looking at the file system. As in DTrace, a final
 * "/." stays. */
static uint64_t clean_path(struct vm *vm, struct text path)
{
    char *clean = vm_allocate(vm, path.length + 2);
    if (!clean)
        return 0;
    size_t root = path.length && path.bytes[0] == '/', length = root;
    clean[0] = '/';
    for (size_t start = 0, end; start < path.length; start = end + 1) {
        for (end = start; end < path.length && path.bytes[end] != '/';)
            end++;
        struct text part = slice(path, start, end), so_far = {clean, length};
        if (!part.length || (start && end < path.length && equals(part, LITERAL("."))))
            continue;
        if (equals(part, LITERAL("..")) && (length || root)) {
            size_t previous = skip_back(so_far, skip_back(so_far, length, true), false);
            struct text last = base_name(so_far);
            if (!equals(last, LITERAL("..")) && !equals(last, LITERAL("."))) {
                length = previous > root ? previous : root;
                continue;
            }
        }
        memcpy(clean + length, part.bytes, part.length);
        length += part.length;
        if (end < path.length)
            clean[length++] = '/';
    }
    if (length > 1 && clean[length - 1] == '/' && path.bytes[path.length - 1] != '/')
        length--;
    return vm_string(vm, length || !path.length ? (struct text){clean, length} : LITERAL("."));
}

/* The first match at or after `from`, or with a step of -1 the last at or before it; else -1. */
static int64_t search(struct text text, struct text wanted, int64_t from, int step)
{
    int64_t last = (int64_t)text.length - (int64_t)wanted.length;
    if (from < 0 && (step > 0 || !wanted.length))
        from = 0;
    if (from > last && (step < 0 || !wanted.length))
        from = last;
    for (; from >= 0 && from <= last; from += step)
        if (!memcmp(text.bytes + from, wanted.bytes, wanted.length))
            return from;
    return -1;
}

static uint64_t rest_from(struct vm *vm, struct text text, struct text wanted, int step)
{
    int64_t at = search(text, wanted, step > 0 ? 0 : INT64_MAX, step);
    return at < 0 ? 0 : vm_string(vm, slice(text, at, text.length));
}

static uint64_t rest_from_character(struct vm *vm, struct text text, char wanted, int step)
{
    return wanted ? rest_from(vm, text, (struct text){&wanted, 1}, step)
                  : vm_string(vm, LITERAL(""));
}

/* A negative start counts from the end, and a negative length leaves that many off the end. */
static struct text substring(struct text text, int32_t from, int32_t length)
{
    int64_t size = text.length, start = from < 0 ? from + size : from;
    int64_t end = length < 0 ? size + length : start + length;
    start = start < 0 ? 0 : start;
    end = end > size ? size : end;
    return start < end ? slice(text, start, end) : LITERAL("");
}

static uint64_t next_token(struct vm *vm, uint64_t string, struct text separators)
{
    uint64_t address = string ? string : vm->next_token;
    struct text text = vm_text(vm, address);
    size_t start = 0, end;
    while (start < text.length && search(separators, slice(text, start, start + 1), 0, 1) >= 0)
        start++;
    for (end = start; end < text.length && search(separators, slice(text, end, end + 1), 0, 1) < 0;)
        end++;
    vm->next_token = address + end;
    return start < end ? vm_string(vm, slice(text, start, end)) : 0;
}

static uint64_t change_case(struct vm *vm, struct text text, char from, char to)
{
    uint64_t address = vm_string(vm, text);
    char *bytes = address ? vm_writable(vm, address, text.length, true) : NULL;
    for (size_t i = 0; bytes && i < text.length; i++)
        if (bytes[i] >= from && bytes[i] < from + 26)
            bytes[i] += to - from;
    return address;
}

/* Long enough for 64 binary digits, or any IPv6 address. */
struct builder {
    char bytes[72];
    size_t length;
};

static void append(struct builder *builder, const char *text)
{
    while (*text)
        builder->bytes[builder->length++] = *text++;
}

static void append_number(struct builder *builder, uint64_t value, unsigned base)
{
    size_t count = 1;
    for (uint64_t rest = value; rest >= base; rest /= base)
        count++;
    builder->length += count;
    for (size_t i = 1; i <= count; i++, value /= base)
        builder->bytes[builder->length - i] = "0123456789abcdefghijklmnopqrstuvwxyz"[value % base];
}

static bool is_base(struct vm *vm, uint64_t base)
{
    return (base >= 2 && base <= 36) || vm_fault(vm, FAULT_ILLEGAL_OPERATION, 0);
}

static uint64_t integer_to_string(struct vm *vm, uint64_t value, uint64_t base)
{
    struct builder builder = {.length = 0};
    bool negative = base == 10 && (int64_t)value < 0;
    if (!is_base(vm, base))
        return 0;
    append(&builder, negative ? "-" : base == 16 ? "0x" : base == 8 && value ? "0" : "");
    append_number(&builder, negative ? -value : value, base);
    return vm_string(vm, (struct text){builder.bytes, builder.length});
}

static uint64_t string_to_integer(struct vm *vm, struct text text, uint64_t base)
{
    size_t at = 0;
    uint64_t value = 0;
    if (!is_base(vm, base))
        return 0;
    while (at < text.length && (text.bytes[at] == ' ' || text.bytes[at] == '\t'))
        at++;
    bool negative = at < text.length && text.bytes[at] == '-';
    at += negative || (at < text.length && text.bytes[at] == '+');
    if (base == 16 && at + 2 < text.length && text.bytes[at] == '0' &&
        (text.bytes[at + 1] | 0x20) == 'x')
        at += 2;
    for (; at < text.length; at++) {
        unsigned digit = text.bytes[at] - '0', letter = (text.bytes[at] | 0x20) - 'a';
        digit = digit < 10 ? digit : letter < 26 ? letter + 10 : base;
        if (digit >= base)
            break;
        value = value * base + digit;
    }
    return negative ? -value : value;
}

static void append_ipv4(struct builder *builder, const uint8_t *bytes)
{
    for (int i = 0; i < 4; i++) {
        append(builder, i ? "." : "");
        append_number(builder, bytes[i], 10);
    }
}

/* As RFC 5952 has it: the longest run of two or more zero groups becomes "::". */
static void append_ipv6(struct builder *builder, const uint8_t *bytes)
{
    int gap = -1, gap_length = 1;
    for (int i = 0, run = 0; i < 8; i++) {
        run = bytes[2 * i] || bytes[2 * i + 1] ? 0 : run + 1;
        if (run > gap_length) {
            gap = i + 1 - run;
            gap_length = run;
        }
    }
    if (gap == 0 && gap_length == 5 && bytes[10] == 0xff && bytes[11] == 0xff) {
        append(builder, "::ffff:");
        append_ipv4(builder, bytes + 12);
        return;
    }
    for (int i = 0; i < 8; i++) {
        if (i == gap) {
            append(builder, "::");
            i += gap_length - 1;
            continue;
        }
        append(builder, i && (gap < 0 || i != gap + gap_length) ? ":" : "");
        append_number(builder, bytes[2 * i] << 8 | bytes[2 * i + 1], 16);
    }
}

static uint64_t address_to_string(struct vm *vm, uint64_t family, uint64_t address)
{
    struct builder builder = {.length = 0};
    uint8_t bytes[16];
    if (family != AF_INET && family != AF_INET6)
        return vm_fault(vm, FAULT_ILLEGAL_OPERATION, 0);
    if (!vm_read(vm, bytes, address, family == AF_INET ? 4 : 16))
        return 0;
    (family == AF_INET ? append_ipv4 : append_ipv6)(&builder, bytes);
    return vm_string(vm, (struct text){builder.bytes, builder.length});
}

uint64_t vm_call_on_strings(struct vm *vm, enum script_subroutine subroutine,
                            const uint64_t *arguments, unsigned count)
{
#define TEXT(index)               vm_text(vm, arguments[index])
#define OPTIONAL(index, fallback) (count > (index) ? (int64_t)arguments[index] : (fallback))

    switch (subroutine) {
    case CALL_BASENAME:
        return vm_string(vm, base_name(TEXT(0)));
    case CALL_CLEANPATH:
        return clean_path(vm, TEXT(0));
    case CALL_DIRNAME:
        return vm_string(vm, directory_name(TEXT(0)));
    case CALL_INDEX:
        return search(TEXT(0), TEXT(1), OPTIONAL(2, 0), 1);
    case CALL_INET_NTOA:
        return address_to_string(vm, AF_INET, arguments[0]);
    case CALL_INET_NTOA6:
        return address_to_string(vm, AF_INET6, arguments[0]);
    case CALL_INET_NTOP:
        return address_to_string(vm, arguments[0], arguments[1]);
    case CALL_JSON:
        return vm_json(vm, TEXT(0), TEXT(1));
    case CALL_LLTOSTR:
        return integer_to_string(vm, arguments[0], OPTIONAL(1, 10));
    case CALL_RINDEX:
        return search(TEXT(0), TEXT(1), OPTIONAL(2, INT64_MAX), -1);
    case CALL_STRCHR:
        return rest_from_character(vm, TEXT(0), arguments[1], 1);
    case CALL_STRCMP:
        return compare(vm, arguments[0], arguments[1]);
    case CALL_STRJOIN:
        return vm_join(vm, TEXT(0), TEXT(1));
    case CALL_STRLEN:
        return TEXT(0).length;
    case CALL_STRRCHR:
        return rest_from_character(vm, TEXT(0), arguments[1], -1);
    case CALL_STRSTR:
        return rest_from(vm, TEXT(0), TEXT(1), 1);
    case CALL_STRTOK:
        return next_token(vm, arguments[0], TEXT(1));
    case CALL_STRTOLL:
        return string_to_integer(vm, TEXT(0), OPTIONAL(1, 10));
    case CALL_SUBSTR:
        return vm_string(vm, substring(TEXT(0), arguments[1], OPTIONAL(2, INT32_MAX)));
    case CALL_TOLOWER:
        return change_case(vm, TEXT(0), 'A', 'a');
    case CALL_TOUPPER:
        return change_case(vm, TEXT(0), 'a', 'A');
    default:
        return vm_fault(vm, FAULT_ILLEGAL_OPERATION, 0);
    }
}
