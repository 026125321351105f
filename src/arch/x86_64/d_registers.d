/* The subscripts of uregs[], in the order of enum d_register. */
enum {
    R_RAX, R_RCX, R_RDX, R_RBX, R_RBP, R_RSI, R_RDI, R_R8, R_R9, R_R10, R_R11, R_R12, R_R13, R_R14,
    R_R15, R_RFL, R_RSP, R_RIP,
    R_PC = R_RIP, R_SP = R_RSP, R_FP = R_RBP, R_PS = R_RFL, R_R0 = R_RAX, R_R1 = R_RDX
};
