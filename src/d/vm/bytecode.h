/*
 * The bytecode of a compiled D script.
 *
 * The VM has SCRIPT_REGISTERS 64-bit registers and only jumps forwards, so every clause ends.
 * A register holds an integer, or the address of a string, struct or array.
 */
#pragma once

#include <stdint.h>

enum {
    SCRIPT_REGISTERS = 48,
    SCRIPT_KEY_LIMIT = 16,
    SCRIPT_ARGUMENT_LIMIT = 12,
    SCRIPT_DENSE_KEYS = 128, /* see struct script_schema */
};

/* a, b and c are the registers that the instruction names, and k is its constant. */
enum script_opcode {
    OP_END,
    OP_CONSTANT,  /* a = k */
    OP_HIGH_HALF, /* the upper 32 bits of a = k */
    OP_MOVE,      /* a = b */
    OP_ADD_CONSTANT,
    OP_ADD, /* a = b + c, and so on */
    OP_SUBTRACT,
    OP_MULTIPLY,
    OP_DIVIDE, /* signed if k, like the next four */
    OP_REMAINDER,
    OP_SHIFT_RIGHT,
    OP_LESS,
    OP_LESS_OR_EQUAL,
    OP_SHIFT_LEFT,
    OP_AND,
    OP_OR,
    OP_XOR,
    OP_EQUAL,
    OP_NOT_EQUAL,
    OP_NEGATE, /* a = -a, and so on */
    OP_COMPLEMENT,
    OP_IS_ZERO,
    OP_IS_SET,
    OP_EXTEND_SIGN, /* a = the low k bits of a */
    OP_EXTEND_ZERO,
    OP_JUMP, /* skips k instructions */
    OP_JUMP_IF_ZERO,
    OP_JUMP_IF_SET,

    /* The variable at offset k of the space that the field b names. */
    OP_GET,
    OP_SET,
    OP_STEP, /* adds c, a signed byte, to it; a = its new value */
    OP_ADDRESS,
    OP_ARGUMENT,  /* a = argk, or if the field b is set the k-th that the source declares */
    OP_TIMESTAMP, /* a = the time, which a clause reads only once */
    OP_BUILTIN,   /* a = enum script_builtin k */

    /* The field c is nonzero if the compiler has proved that the destination is a variable. */
    OP_LOAD,        /* a = k bytes at b */
    OP_STORE,       /* k bytes at b = a */
    OP_COPY,        /* k bytes at b = those at a */
    OP_COPY_STRING, /* the string at b = that at a. If it fills all k bytes it has no NUL */
    OP_COPY_TEXT,   /* the same for an array of char, which always gets its NUL */
    OP_CHECK_INDEX, /* faults unless a < k; b is the array */

    /* k is the offset of a struct script_schema. b is a spare register, and the keys follow it. */
    OP_ELEMENT_GET, /* a = the integer, or 0 */
    OP_ELEMENT_SET, /* the integer = a; 0 frees it */
    OP_DENSE_GET,   /* the same two, for an array with dense elements */
    OP_DENSE_SET,
    OP_ELEMENT_FIND,   /* a = its address, or 0 */
    OP_ELEMENT_CREATE, /* a = its address */
    OP_ELEMENT_DELETE,
    OP_AGGREGATE, /* adds the value a, with the weight c */

    OP_CALL, /* a = enum script_subroutine k, of as many registers from a on as the field b says */

    OP_RECORD, /* appends the action number k to the clause's record */
    OP_PUT,    /* appends a, of the enum script_encoding in the field b, and the size k */
    OP_SPLIT,  /* commits the record, and ends the clause after exit() */
    OP_COUNT,
};

struct script_instruction {
    uint8_t opcode, a, b, c;
    int32_t k;
};

/* What a fault reports about the instruction with the same index. */
struct script_position {
    uint16_t action; /* from 1; 0 is the predicate */
    uint16_t offset;
};

enum script_space {
    SPACE_GLOBAL,
    SPACE_THREAD,
    SPACE_CLAUSE,
    SPACE_CONSTANT, /* for constants */
    SPACE_COUNT,
};

/*
 * How a value is laid out in a key or a record. An integer is one word. Anything else is a word
 * that holds a length in bytes, then the bytes, padded with zeros to whole words.
 */
enum script_encoding {
    ENCODE_INTEGER,
    ENCODE_STRING,
    /* The same, but a string that never changes, such as probefunc, is one word: its address. That
     * will not do for the key of an element, where equal strings must give equal words. */
    ENCODE_STRING_OR_ADDRESS,
    ENCODE_BYTES,   /* of a size that the type gives */
    ENCODE_COUNTED, /* the register points at a value that is encoded already: a stack, a symbol */
};

enum script_function {
    AGGREGATE_COUNT,
    AGGREGATE_SUM,
    AGGREGATE_AVG,
    AGGREGATE_MIN,
    AGGREGATE_MAX,
    AGGREGATE_STDDEV,
    AGGREGATE_QUANTIZE, /* this and those below are histograms */
    AGGREGATE_LQUANTIZE,
    AGGREGATE_LLQUANTIZE,
};

enum {
    QUANTIZE_ZERO_BUCKET = 63,
    QUANTIZE_BUCKETS = 127
};

struct script_scale {
    int64_t low, high; /* lquantize: values; llquantize: magnitudes */
    int64_t step;      /* llquantize: steps in each magnitude */
    int64_t factor;
};

/*
 * An associative array, a thread-local string or struct, or an aggregation.
 *
 * Scripts index thread-local arrays by call depth more than by anything else. So if such an array
 * has one integer key and scalar values, the elements with keys below SCRIPT_DENSE_KEYS are plain
 * thread-local variables, and only the others are in the hash table.
 */
struct script_schema {
    uint16_t number;
    uint8_t per_thread;
    uint8_t key_count;
    uint8_t integer_keys; /* all of them are */
    uint8_t function;     /* enum script_function */
    uint32_t value_words;
    uint32_t dense; /* the index of the first such element among the thread's variables */
    struct script_scale scale;
    struct {
        uint32_t encoding, size;
    } keys[SCRIPT_KEY_LIMIT];
};

enum script_builtin {
    BUILTIN_TIMESTAMP,
    BUILTIN_VTIMESTAMP,
    BUILTIN_WALLTIMESTAMP,
    BUILTIN_PID,
    BUILTIN_TID,
    BUILTIN_PPID,
    BUILTIN_PGID,
    BUILTIN_SID,
    BUILTIN_UID,
    BUILTIN_GID,
    BUILTIN_EUID,
    BUILTIN_EGID,
    BUILTIN_CPU,
    BUILTIN_ERRNO,
    BUILTIN_TARGET,
    BUILTIN_ID,
    BUILTIN_EPID,
    BUILTIN_PROBEPROV, /* these four are in the order of a site's names */
    BUILTIN_PROBEMOD,
    BUILTIN_PROBEFUNC,
    BUILTIN_PROBENAME,
    BUILTIN_EXECNAME,
    BUILTIN_EXECARGS,
    BUILTIN_CWD,
    BUILTIN_UCALLER,
    BUILTIN_USTACKDEPTH,
    BUILTIN_ZEROS,      /* the address of what a missing element reads as */
    BUILTIN_NEXT_EPOCH, /* see struct script_partial */
};

enum script_subroutine {
    /* On strings. */
    CALL_BASENAME,
    CALL_CLEANPATH,
    CALL_DIRNAME,
    CALL_INDEX,
    CALL_INET_NTOA,
    CALL_INET_NTOA6,
    CALL_INET_NTOP,
    CALL_JSON,
    CALL_LLTOSTR,
    CALL_RINDEX,
    CALL_STRCHR,
    CALL_STRCMP,
    CALL_STRJOIN,
    CALL_STRLEN,
    CALL_STRRCHR,
    CALL_STRSTR,
    CALL_STRTOK,
    CALL_STRTOLL,
    CALL_SUBSTR,
    CALL_TOLOWER,
    CALL_TOUPPER,

    CALL_ALLOCA,
    CALL_BCOPY,
    CALL_CHILL,
    CALL_COPYIN,
    CALL_COPYINSTR,
    CALL_COPYINTO,
    CALL_COPYOUT,
    CALL_COPYOUTSTR,
    CALL_END_SPECULATION,
    CALL_EXIT,
    CALL_FILE_FLAGS,
    CALL_FILE_MOUNT,
    CALL_FILE_OFFSET,
    CALL_FILE_PATH,
    CALL_FILE_SYSTEM,
    CALL_PROCESS_NUMBER,
    CALL_PROCESS_WORDS,
    CALL_PROGENYOF,
    CALL_RAISE,
    CALL_RAND,
    CALL_SPECULATE,
    CALL_SPECULATION,
    CALL_STACK,
    CALL_STOP,
    CALL_SWAP16,
    CALL_SWAP32,
    CALL_SWAP64,
    CALL_SYMBOL,
    CALL_UREGS,
};

/* These have DTrace's numbers, which ERROR passes on. */
enum script_fault {
    FAULT_NONE,
    FAULT_BAD_ADDRESS = 1,
    FAULT_ILLEGAL_OPERATION = 3,
    FAULT_DIVISION_BY_ZERO = 4,
    FAULT_NO_SCRATCH = 5,
    FAULT_NO_ARGUMENT = 64, /* DTrace has no such fault */
    FAULT_ABANDONED = 255,  /* not an error: the clause just stops */
};
