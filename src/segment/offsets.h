/* The offsets that assembly needs. thread.h checks them against its structures. */
#pragma once

#define THREAD_TOP           0
#define THREAD_BUSY          8
#define THREAD_ALIAS_SP      16
#define THREAD_PROGRAM_SP    24
#define THREAD_AGENT_STACK   32
#define THREAD_WAY_OUT       40
#define THREAD_SELF          48
#define THREAD_DEFERRED_MASK 56

#define FRAME_SP   0
#define FRAME_ROW  8
#define FRAME_SIZE 64

#define EDGE_FUNCTION 0
#define EDGE_CREDIT   4
#define EDGE_ROW      8
#define EDGE_SIZE     16

/* The function that the agent calibrates its hooks on, and its edge_column. */
#define CALIBRATION_FUNCTION 1
#define CALIBRATION_COLUMN   2

/* A stub area begins with the addresses of the agent's hooks, in this order. See hooks.h. */
#define HOOK_ENTER         0
#define HOOK_RETURN        1
#define HOOK_EVENT         2
#define HOOK_SERVICE       3
#define HOOK_AFTER_SYSCALL 4
#define HOOK_SIGNAL_RETURN 5
#define HOOK_COUNT         6
