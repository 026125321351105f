/* How the System V ABI passes the arguments of a JNI function. */
#include "runtimes/java/native_thunks.h"

#define INTEGER_REGISTERS 6
#define FLOAT_REGISTERS   8

unsigned native_thunks_stack_words(unsigned integers, unsigned floats)
{
    return (integers > INTEGER_REGISTERS ? integers - INTEGER_REGISTERS : 0) +
           (floats > FLOAT_REGISTERS ? floats - FLOAT_REGISTERS : 0);
}
