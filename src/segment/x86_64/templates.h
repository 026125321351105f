/*
 * Each kind of stub is written once, in templates.inc, with labelled holes. The planner copies a
 * template and fills its holes. The agent reads the same labels to learn how far a thread had come
 * when a signal found it there.
 */
#pragma once

/* Holes. Each is 32 bits, unless it says otherwise. */
#define HOLE_FUNCTION 1  /* the function's number */
#define HOLE_COLUMN   2  /* to which the offset of the function's column is added */
#define HOLE_HOOK     3  /* holds a hook's index; becomes the distance to that hook's address */
#define HOLE_VALUE    4  /* a number that the planner knows */
#define HOLE_EVENT    5  /* 8 bits: an enum hook_event */
#define HOLE_PROBE    6  /* a probe's index; becomes its argument */
#define HOLE_COUNTER  7  /* an offset from the first counter; becomes one from the thread's */
#define HOLE_ADDRESS  8  /* 64 bits: a place in the module; becomes its address */
#define HOLE_TARGET   9  /* the distance to a place in the stubs or in the module */
#define HOLE_ORDINARY 10 /* the distance to the ordinary entry of a function that has a clone */

/* Places. */
#define LABEL_ENTRY 16 /* where control comes in; the start, unless it is given */
#define LABEL_END   17 /* where the template's work is done; the end, unless it is given */
#define LABEL_SKIP  18 /* where a jump to the end goes if the function is not measured */
#define LABEL_PHASE 19 /* where a phase begins, which holds up to the next */

/*
 * What a phase has done, for a signal to finish or take back. With none of these, all registers are
 * the program's and the thread can begin again at LABEL_ENTRY.
 */
#define PHASE_DONE           0x001 /* the work is done, so go on at LABEL_END */
#define PHASE_FROM_PLACE     0x002 /* begin again at the program's instruction, which led here */
#define PHASE_COUNTED        0x004 /* an edge has lost a credit, or a counter has gained one */
#define PHASE_COUNTED_ROUNDS 0x008 /* a counter has gained %rcx */
#define PHASE_FRAME_READY    0x010 /* the frame at %r11 is yet to be made the top one */
#define PHASE_MARKED_ALIAS   0x020
#define PHASE_SAVED_R11      0x040 /* the program's %r11 is at SAVED_R11(%rsp) */
#define PHASE_SAVED_R10      0x080
#define PHASE_PUSHED_RAX     0x100
#define PHASE_FLAGS_IN_RAX   0x200
#define PHASE_DEPTH_SHIFT    10 /* the other bits count the words that %rsp has gone down */

#define SAVED_R11      (-16)
#define SAVED_R10      (-24)
#define RED_ZONE       128
#define RED_ZONE_WORDS 16

/* The templates that come in several forms are followed by the others, to be chosen by addition. */
#define TEMPLATE_ENTER          1  /* + FORM_SAVING + FORM_TAIL + FORM_ALIAS + FORM_CLONE */
#define TEMPLATE_COUNT_CALL     17 /* + FORM_SAVING or FORM_IN_RAX, + FORM_TAIL */
#define TEMPLATE_RETURN         24 /* + FORM_SAVING */
#define TEMPLATE_LEAVE_CLONE    26
#define TEMPLATE_EVENT          27
#define TEMPLATE_ENTER_EVENT    28
#define TEMPLATE_PROBE          29
#define TEMPLATE_BEFORE_SYSCALL 30
#define TEMPLATE_AFTER_SYSCALL  31
#define TEMPLATE_SIGNAL_RETURN  32
#define TEMPLATE_JUMP           33
#define TEMPLATE_COUNT_BLOCK    34 /* + FORM_SAVING + FORM_ROUNDS */
#define TEMPLATE_COUNT_CALLED   38 /* + FORM_SAVING; on the way from a call to its callee */
#define TEMPLATE_PUSH_RETURN    40
#define TEMPLATE_CALL_PUSHED    41
#define TEMPLATE_MARK_ALIAS     42 /* + FORM_CALLED */
#define TEMPLATE_TEST_ALIAS     44
#define TEMPLATE_TAKE_ALIAS     45
#define TEMPLATE_ENTER_AGENT    46

#define FORM_SAVING 1 /* the scratch registers, or for a counter the flags, are live */
#define FORM_TAIL   2 /* the function may be entered by a tail call */
#define FORM_ALIAS  4 /* the function has a second name, whose entry is the target */
#define FORM_CLONE  8 /* a clone follows */
#define FORM_IN_RAX 4 /* it works in %rax, which is dead */
#define FORM_CALLED 1 /* a call leads to it, and not a jump */
#define FORM_ROUNDS 2 /* it counts the rounds of a string instruction */

#ifndef __ASSEMBLER__
#include <stdint.h>

struct template_mark {
    uint8_t offset, kind;
    uint16_t phase;
};

struct template
{
    const uint8_t *code;
    const struct template_mark *marks; /* ended by a kind of 0 */
    uint64_t size;
};

extern const struct template templates[] __attribute__((visibility("hidden")));

/* The offset of the first mark of a kind, or `otherwise`. */
static inline unsigned template_find(const struct template *template, unsigned kind,
                                     unsigned otherwise)
{
    for (const struct template_mark *mark = template->marks; mark->kind; mark++)
        if (mark->kind == kind)
            return mark->offset;
    return otherwise;
}
#endif
