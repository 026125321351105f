/* The stubs that belong to no function, and so are patched in whatever is chosen. */
#include "patch/x86_64/output/writer.h"

#define CALL 0xe8
#define HARMLESS_PREFIX                                                                            \
    0x67 /* makes a call or jump with a distance as long as one through a slot */

/* The signal trampoline keeps its bytes, and a handler may be sent to the padding behind it. */
static void write_signal_return(struct writer *writer, uint32_t padding)
{
    uint32_t stub = assembler_template(writer->draft, TEMPLATE_SIGNAL_RETURN, padding, 0, 0).entry;
    writer_patch(writer, (struct patch_row){padding, NONE, stub, 1, {LONG_JUMP}, true});
}

static void write_alias_site(struct writer *writer, uint32_t at)
{
    const struct code *code = writer->code;
    bool is_call = code_kind(code, at) == KIND_CALL_INDIRECT;
    struct placed_template stub = assembler_template(
        writer->draft, TEMPLATE_MARK_ALIAS + (is_call ? FORM_CALLED : 0), at, 0, 0);
    writer_aim_at_place(writer, stub.target, decode_reference(code, at) - code->base);
    uint8_t opcode = is_call ? CALL : LONG_JUMP;
    writer_patch(
        writer, (struct patch_row){
                    code_next(code, at) - 6, NONE, stub.entry, 2, {HARMLESS_PREFIX, opcode}, true});
}

void detours_write(struct writer *writer)
{
    const struct code *code = writer->code;
    for (size_t i = 0; i < code->signal_returns->len; i++)
        write_signal_return(writer, g_array_index(code->signal_returns, uint32_t, i));
    for (size_t i = 0; i < code->alias_sites->len; i++) {
        uint32_t at = g_array_index(code->alias_sites, uint32_t, i);
        if (!layout_has(writer->layout, at, STATE_MOVED))
            write_alias_site(writer, at);
    }
}
