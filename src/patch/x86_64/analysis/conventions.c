/* Code that a program knows by its address, in ways that its instructions do not show. */
#include <linux/rseq.h>

#include "patch/x86_64/analysis/code.h"
#include "symbols/pointers.h"

/* The kernel restarts a sequence only if the thread is within its bounds. */
static void fix_restartable_sequences(struct code *code)
{
    const Elf64_Shdr *section = binary_section(code->binary, "__rseq_cs");
    const uint8_t *bytes = section ? binary_section_bytes(code->binary, section) : NULL;
    struct rseq_cs sequence;
    for (size_t offset = 0; bytes && offset + sizeof sequence <= section->sh_size;
         offset += sizeof sequence) {
        memcpy(&sequence, bytes + offset, sizeof sequence);
        const struct pointer *start = pointers_at(
            code->pointers, section->sh_addr + offset + offsetof(struct rseq_cs, start_ip));
        uint32_t first = start ? code_place(code, start->value) : NONE;
        for (uint32_t at = first; at < code->size && at - first < sequence.post_commit_offset; at++)
            if (code_has(code, at, MARK_CODE))
                code_fix(code, at);
    }
}

/* V8 runs its builtins, which have no unwind information, from a copy near its compiled code. */
static void refuse_copied_code(struct code *code, uint32_t start)
{
    for (struct code_range *range = ranges_find(code, start);
         range < code_range(code, code->ranges->len) && range->unwind_index == NONE; range++) {
        struct function *function = code_function(code, range->function);
        if (function && range->start >= start) {
            function->level = LEVEL_UNTOUCHED;
            function->refusal = "V8 runs a copy of it";
        }
    }
}

void conventions_apply(struct code *code)
{
    fix_restartable_sequences(code);
    for (size_t i = 0; i < code->symbols->symbols->len; i++) {
        const struct symbol *symbol = &g_array_index(code->symbols->symbols, struct symbol, i);
        uint32_t at = code_place(code, symbol->address);
        if (symbol->size)
            continue;
        /* A signal handler compares the address of a fault with such a label, as HotSpot's does. */
        if (g_str_has_suffix(symbol->name, "_fault") && code_has(code, at, MARK_CODE))
            code_fix(code, at);
        if (g_pattern_match_simple("v8_*_embedded_blob_code_", symbol->name))
            refuse_copied_code(code, at);
    }
}
