/* The offsets that hooks.S needs. segment.h checks them against its structures. */
#pragma once

#define LANE_CURRENT       0
#define LANE_TOP           8
#define LANE_LIMIT         16
#define LANE_UNTIMED_CALLS 24

#define NODE_COUNTER  0
#define NODE_CALLEES  8
#define NODE_MASK     16
#define NODE_FUNCTION 20

#define FRAME_SP             0
#define FRAME_CALLER         8
#define FRAME_RETURN_ADDRESS 16
#define FRAME_SIZE           64

/* The low bits of a lane's `current` count the hooks that are running on the thread. */
#define HOOK_DEPTH_MASK 15
