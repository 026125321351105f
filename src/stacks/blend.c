#include "stacks/blend.h"

#define frame_at(frames, i) (&g_array_index(frames, struct named_frame, i))

static bool is_interpreter(const struct named_frame *frame, const char *const *interpreters)
{
    return frame->function->native && g_strv_contains(interpreters, frame->function->name);
}

void blend_interpreted(GArray *frames, const GArray *interpreted, const char *const *interpreters,
                       bool whole)
{
    g_autoptr(GArray) native = g_array_copy(frames);
    guint calls = 0, entries = 0, taken = 0;
    for (guint i = 0; i < native->len; i++)
        calls += is_interpreter(frame_at(native, i), interpreters);
    for (guint i = 0; i < interpreted->len; i++)
        entries += frame_at(interpreted, i)->is_entry || i + 1 == interpreted->len;

    /* The innermost call may not have made its frame yet, or may be in a part that has no name. So
     * the two stacks are lined up at their outer ends, if those are known. */
    int surplus = whole ? (int)calls - (int)entries : 0;
    g_array_set_size(frames, 0);
    for (guint i = 0; i < native->len; i++) {
        if (!is_interpreter(frame_at(native, i), interpreters) || surplus-- > 0) {
            /* With no call to line up with, what is left must be the runtime's own start. */
            if (calls || !whole)
                g_array_append_vals(frames, frame_at(native, i), 1);
            continue;
        }
        for (int groups = -surplus; groups > 0 && taken < interpreted->len; taken++) {
            g_array_append_vals(frames, frame_at(interpreted, taken), 1);
            groups -= frame_at(interpreted, taken)->is_entry;
        }
        surplus = 0;
    }
    g_array_append_vals(frames, frame_at(interpreted, taken), interpreted->len - taken);
}

static bool is_runtime_frame(const struct named_frame *frame)
{
    return !frame->function->native && frame->function->module[0] != '[';
}

void blend_filter(GArray *frames, const char *runtime_module, unsigned keep)
{
    guint end = frames->len, kept = 0;
    while (end && !is_runtime_frame(frame_at(frames, end - 1)))
        end--;
    bool innermost = true;
    for (guint i = 0; i < end; i++) {
        const struct named_frame *frame = frame_at(frames, i);
        innermost &= !is_runtime_frame(frame);
        if (is_runtime_frame(frame) || (innermost && keep & BLEND_INNERMOST) ||
            (keep & BLEND_EXTENSIONS && frame->function->native &&
             !g_str_equal(frame->function->module, runtime_module)))
            *frame_at(frames, kept++) = *frame;
    }
    if (end)
        g_array_set_size(frames, kept);
}
