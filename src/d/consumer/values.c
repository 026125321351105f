#include "d/consumer/values.h"

#include <inttypes.h>
#include <string.h>

#include "record/record.h"
#include "stacks/stacks.h"
#include "views/terminal.h"

struct address_name {
    char *module, *name; /* NULL if they are not known */
    uint64_t offset;
};

static void address_name_clear(struct address_name *symbol)
{
    g_free(symbol->module);
    g_free(symbol->name);
}

typedef struct address_name address_name_t;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(address_name_t, address_name_clear)

static struct address_name symbol_at(const struct d_origin *origin, uint64_t address)
{
    struct address_name found = {0};
    if (origin->recording && address &&
        recording_describe_address(origin->recording, origin->pid, address, &found.module,
                                   &found.name, &found.offset))
        return found;

    /* The recording knows only functions. */
    struct d_module *module = d_exec_module_at(origin->exec, address);
    const struct symbol *symbol = module ? d_module_symbol_at(module, address) : NULL;
    if (symbol)
        found = (struct address_name){NULL, symbol_demangle(symbol->name),
                                      address - module->bias - symbol->address};
    found.module = module ? g_strdup(module->path) : NULL;
    return found;
}

/* After a call that never returns, the return address may lie beyond the caller's end. */
static struct address_name symbol_of_caller(const struct d_origin *origin, uint64_t return_address)
{
    struct address_name found = symbol_at(origin, return_address - (return_address > 0));
    found.offset += found.name != NULL;
    return found;
}

static struct address_name symbol_of_function(const struct d_origin *origin, uint32_t function)
{
    struct address_name found = {0};
    if (origin->recording)
        recording_describe_function(origin->recording, origin->exec->observer_memory, function,
                                    &found.module, &found.name);
    return found;
}

static void append_name(GString *text, const char *name)
{
    g_autofree char *escaped = terminal_escape(name);
    g_string_append(text, escaped);
}

static void append_symbol(GString *text, const struct address_name *symbol, uint64_t address,
                          enum d_type_kind kind)
{
    if (symbol->module && *symbol->module) {
        append_name(text, basename(symbol->module));
        if (kind == TYPE_MODULE)
            return;
        g_string_append_c(text, '`');
    }
    if (!symbol->name) {
        g_string_append_printf(text, "0x%" PRIx64, address);
        return;
    }
    /* A function with no symbol is named module+0xADDRESS, and the module is shown already. */
    const char *module = symbol->module ? basename(symbol->module) : "";
    size_t length = strlen(module);
    bool is_unnamed =
        !strncmp(symbol->name, module, length) && g_str_has_prefix(symbol->name + length, "+0x");
    append_name(text, symbol->name + (is_unnamed ? length + 1 : 0));
    if (symbol->offset && kind != TYPE_SYMBOL)
        g_string_append_printf(text, "+0x%" PRIx64, symbol->offset);
}

void d_append_address(GString *text, const struct d_origin *origin, uint64_t address,
                      enum d_type_kind kind)
{
    g_auto(address_name_t) symbol = symbol_at(origin, address);
    append_symbol(text, &symbol, address, kind);
}

static void append_frame(GString *text, const struct address_name *symbol, uint64_t address,
                         uint16_t *room)
{
    if (!*room)
        return;
    --*room;
    append_symbol(text, symbol, address, TYPE_ADDRESS);
    g_string_append_c(text, '\n');
}

/*
 * The frames are the calls that the agent has open. A frame's return address normally lies in the
 * next frame's function, and gives that frame its offset. It does not if the caller left by a tail
 * call or has no probes, and then the address is printed as a frame of its own.
 */
static void append_stack(GString *text, const struct d_origin *origin,
                         struct script_code_address place, const struct script_frame *frames,
                         size_t count)
{
    uint64_t address = place.address;
    for (size_t i = 0; i < count; i++) {
        g_auto(address_name_t) function = symbol_of_function(origin, frames[i].function);
        g_auto(address_name_t) code = (i ? symbol_of_caller : symbol_at)(origin, address);
        bool is_within = code.name && !g_strcmp0(code.name, function.name);
        if (!is_within && address && (!i || address != frames[i].return_address))
            append_frame(text, &code, address, &place.frame_limit);
        append_frame(text, is_within ? &code : &function, address, &place.frame_limit);
        address = frames[i].return_address;
    }
    if (address) {
        g_auto(address_name_t) code = (count ? symbol_of_caller : symbol_at)(origin, address);
        append_frame(text, &code, address, &place.frame_limit);
    }
}

static void append_unwound_stack(GString *text, const struct d_origin *origin,
                                 struct script_code_address place,
                                 const struct script_stack_copy *copy, size_t size)
{
    struct frame_registers registers = {.known = (1U << FRAME_REGISTER_COUNT) - 1};
    G_STATIC_ASSERT(sizeof registers.values == sizeof copy->registers);
    if (!origin->exec->unwinder || size < sizeof *copy)
        return;
    memcpy(registers.values, &copy->registers, sizeof copy->registers);
    /* A time long past keeps the walk within the copy. */
    struct stacks_sample sample = {.tid = place.pid,
                                   .registers = &registers,
                                   .stack = copy->bytes,
                                   .stack_bytes = size - sizeof *copy,
                                   .time_ns = 1};
    g_autoptr(GArray) frames = g_array_new(false, false, sizeof(struct named_frame));
    stacks_walk(origin->exec->unwinder, &sample, frames);
    for (guint i = 0; i < frames->len; i++) {
        struct named_frame frame = g_array_index(frames, struct named_frame, i);
        const struct stack_function *function = frame.function;
        /* The unwinder gives a caller's address as the last byte of its call. */
        struct address_name name = {(char *)function->module, (char *)function->name,
                                    function->native ? frame.address + (i > 0) - function->address
                                                     : 0};
        append_frame(text, &name, 0, &place.frame_limit);
    }
}

static bool name_addresses(const struct d_origin *from, const struct d_type *type,
                           const uint64_t *words, size_t length, struct d_value *value)
{
    struct script_code_address place;
    if (length < sizeof place)
        return false;
    memcpy(&place, words, sizeof place);
    struct d_origin origin = *from;
    origin.pid = place.pid;
    GString *text = g_string_new(NULL);
    const void *rest = (const char *)words + sizeof place;
    if (type->kind == TYPE_STACK && place.is_stack_copy)
        append_unwound_stack(text, &origin, place, rest, length - sizeof place);
    else if (type->kind == TYPE_STACK)
        append_stack(text, &origin, place, rest,
                     (length - sizeof place) / sizeof(struct script_frame));
    else
        d_append_address(text, &origin, place.address, type->kind);
    value->length = text->len;
    value->bytes = g_string_free(text, false);
    return true;
}

static bool read_value(struct d_reader *reader, const struct d_type *type, struct d_value *value)
{
    if (reader->next == reader->end)
        return false;
    uint64_t word = *reader->next++;
    *value = (struct d_value){0};
    if (!d_is_by_reference(type)) {
        value->integer = word;
        return true;
    }
    if (type->kind == TYPE_STRING &&
        script_is_constant(d_program_head(reader->origin->exec->program), word)) {
        const uint8_t *text = reader->origin->exec->observer_memory + (word - SCRIPT_ADDRESS_TAG);
        value->bytes = g_strndup((const char *)text, strnlen((const char *)text, type->size));
        value->length = strlen(value->bytes);
        return true;
    }
    const uint64_t *words = reader->next;
    if (word > (uint64_t)(reader->end - words) * 8)
        return false;
    reader->next += (word + 7) / 8;
    if (d_is_symbolic(type))
        return name_addresses(reader->origin, type, words, word, value);
    value->length = word;
    value->bytes = memcpy(g_malloc(word + 1), words, word);
    value->bytes[word] = '\0';
    return true;
}

bool d_values_read(struct d_reader *reader, const struct d_type *const *types, unsigned count,
                   struct d_value *values)
{
    for (unsigned i = 0; i < count; i++) {
        if (!read_value(reader, types[i], &values[i])) {
            d_values_clear(values, i);
            return false;
        }
    }
    return true;
}

void d_values_clear(struct d_value *values, unsigned count)
{
    for (unsigned i = 0; i < count; i++)
        g_free(values[i].bytes);
}

double d_float_of(const struct d_type *type, uint64_t bits)
{
    union {
        uint64_t bits;
        float narrow;
        double wide;
    } value = {bits};
    return type->size == sizeof(float) ? value.narrow : value.wide;
}

int d_value_compare(const struct d_value *left, const struct d_value *right)
{
    if (!left->bytes || !right->bytes)
        return (left->integer > right->integer) - (left->integer < right->integer);
    int order = memcmp(left->bytes, right->bytes, MIN(left->length, right->length));
    return order ? order : (left->length > right->length) - (left->length < right->length);
}
