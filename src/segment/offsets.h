/* The offsets that hooks.S and inline hooks need. calls.h checks them against its structures. */
#pragma once

#define LANE_CURRENT       0
#define LANE_TOP           8
#define LANE_LEAF          16
#define LANE_LEAF_SP       24
#define LANE_UNTIMED_CALLS 32
#define LANE_SHORTCUT_MASK 52
#define LANE_SHORTCUTS     56
#define LANE_LIMIT         64

#define SHORTCUT_CALLER       0
#define SHORTCUT_CALLEE       8
#define SHORTCUT_FUNCTION     16
#define SHORTCUT_CREDIT       20
#define SHORTCUT_CALLS_ITSELF 28
#define SHORTCUT_SIZE         32
#define SHORTCUT_SPREAD       0x3779b1a0

#define FRAME_SP             0
#define FRAME_CALLER         8
#define FRAME_RETURN_ADDRESS 16
#define FRAME_SIZE           64

/* The low bits of a lane's `current` count the hooks that are running on the thread. */
#define HOOK_DEPTH_MASK 15
/* This one says that the node is only the caller of the lane's `leaf`. */
#define IN_LEAF_BIT 63

/* From HOOK_ENTER on, this much of the agent works at any address. */
#define SHORT_PATHS_BYTES 512
