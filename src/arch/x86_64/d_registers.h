/* The subscripts of uregs[]. Up to the flags they are in the order of struct registers. */
#pragma once

enum d_register {
    D_RAX,
    D_RCX,
    D_RDX,
    D_RBX,
    D_RBP,
    D_RSI,
    D_RDI,
    D_R8,
    D_R9,
    D_R15 = D_R8 + 7,
    D_FLAGS,
    D_RSP,
    D_RIP,
    D_XMM0, /* the low words of the vector registers, for floating-point arguments */
    D_REGISTER_COUNT = D_XMM0 + 16
};
