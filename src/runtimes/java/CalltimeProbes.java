package java.lang;

import jdk.internal.misc.Unsafe;
import jdk.internal.vm.annotation.DontInline;
import jdk.internal.vm.annotation.ForceInline;
import jdk.internal.vm.annotation.Hidden;
import jdk.internal.vm.annotation.Stable;

/**
 * What rewritten methods call. It is in java.lang because every module reads that package.
 * Hidden keeps it out of the trace of a StackOverflowError.
 *
 * The probes do to the agent's memory what a native stub does; inline/inline_probes.h has the
 * design. They call no method that has probes itself. Their bytecode counts against the JIT's limit
 * on size, so it is kept short. A helper would count against the limit on depth, so the fast paths
 * repeat themselves.
 */
public final class CalltimeProbes {
    private static final Unsafe MEMORY = Unsafe.getUnsafe();
    private static final long THREAD_ID = MEMORY.objectFieldOffset(Thread.class, "tid");

    private static final long SLOTS = constant("slots");
    private static final long SLOT_MASK = constant("slot mask");
    private static final long SLOT_SIZE = constant("slot size");
    private static final long SLOT_RECORD = constant("slot record");
    private static final long SLOT_ROW = constant("slot row");
    private static final boolean CACHES_ROW = constant("caches row") != 0;
    private static final long THREAD_TOP = constant("thread top");
    private static final long THREAD_LIMIT = constant("thread limit");
    private static final long FRAME_SIZE = constant("frame size");
    private static final long FRAME_SP = constant("frame sp");
    private static final long FRAME_ROW = constant("frame row");
    private static final long EDGE_FUNCTION = constant("edge function");
    private static final long EDGE_CREDIT = constant("edge credit");
    private static final long EDGE_ROW = constant("edge row");
    private static final long CLASS_FIELD = constant("class field");

    /** By the number of an intrinsic that a class may override: see vm/vtables.h. */
    @Stable private static final Class<?>[] DECLARERS =
            {null, Object.class, Object.class, java.lang.ref.Reference.class};
    @Stable private static final long[] VTABLE_OFFSETS =
            {0, constant("hashCode offset"), constant("clone offset"), constant("get offset")};

    /** A frame's mark is this plus twice its id: an even number above every stack's addresses. */
    private static final int MARKS = -1 << 25;

    /** By id: the offset of the method's edge in a row, and below that its function; or 0. */
    @Stable private static final long[][] KEYS = emptyKeys();

    private CalltimeProbes() {}

    @Hidden public static void enter(short high, byte low) {
        long id = MEMORY.getLong(Thread.currentThread(), THREAD_ID);
        long slot = SLOTS + (id & SLOT_MASK) * SLOT_SIZE;
        if (MEMORY.getLong(null, slot) == id) {
            long key = KEYS[(char) high][low & 255];
            long edge = (CACHES_ROW ? MEMORY.getLong(null, slot + SLOT_ROW) : topRow(slot))
                    + (key >>> 32);
            long record = MEMORY.getLong(null, slot + SLOT_RECORD);
            long top = MEMORY.getLong(null, record + THREAD_TOP);
            int credit;
            if (MEMORY.getInt(null, edge + EDGE_FUNCTION) == (int) key
                    && (credit = MEMORY.getInt(null, edge + EDGE_CREDIT)) > 0
                    && top < MEMORY.getLong(null, record + THREAD_LIMIT)) {
                long row = MEMORY.getLong(null, edge + EDGE_ROW);
                MEMORY.putInt(null, edge + EDGE_CREDIT, credit - 1);
                top += FRAME_SIZE;
                MEMORY.putLong(null, top + FRAME_SP, MARKS + high * 512 + low * 2);
                MEMORY.putLong(null, top + FRAME_ROW, row);
                MEMORY.putLong(null, record + THREAD_TOP, top);
                MEMORY.putLong(null, slot + SLOT_ROW, row);
                return;
            }
        }
        enterSlowly(high, low);
    }

    @Hidden public static void leave(short high, byte low) {
        long id = MEMORY.getLong(Thread.currentThread(), THREAD_ID);
        long slot = SLOTS + (id & SLOT_MASK) * SLOT_SIZE;
        if (MEMORY.getLong(null, slot) == id) {
            long record = MEMORY.getLong(null, slot + SLOT_RECORD);
            long top = MEMORY.getLong(null, record + THREAD_TOP);
            if (MEMORY.getLong(null, top + FRAME_SP) == MARKS + high * 512 + low * 2) {
                top -= FRAME_SIZE;
                MEMORY.putLong(null, slot + SLOT_ROW, MEMORY.getLong(null, top + FRAME_ROW));
                MEMORY.putLong(null, record + THREAD_TOP, top);
                return;
            }
        }
        leaveSlowly(high, low);
    }

    /** Stands for both enter and leave, and needs no frame. */
    @Hidden public static void count(short high, byte low) {
        long id = MEMORY.getLong(Thread.currentThread(), THREAD_ID);
        long slot = SLOTS + (id & SLOT_MASK) * SLOT_SIZE;
        if (MEMORY.getLong(null, slot) == id) {
            long key = KEYS[(char) high][low & 255];
            long edge = (CACHES_ROW ? MEMORY.getLong(null, slot + SLOT_ROW) : topRow(slot))
                    + (key >>> 32);
            int credit;
            if (MEMORY.getInt(null, edge + EDGE_FUNCTION) == (int) key
                    && (credit = MEMORY.getInt(null, edge + EDGE_CREDIT)) > 0) {
                MEMORY.putInt(null, edge + EDGE_CREDIT, credit - 1);
                return;
            }
        }
        countSlowly(high, low);
    }

    @Hidden public static void countUnlessOverridden(Object receiver, short method, short high,
                                                     byte low) {
        if (receiver != null)
            countUnlessOverriddenIn(receiver.getClass(), method, high, low);
    }

    @Hidden public static void countUnlessOverriddenIn(Class<?> type, short method, short high,
                                                       byte low) {
        Class<?> declarer = DECLARERS[method];
        long offset = VTABLE_OFFSETS[method];
        if (declarer.isAssignableFrom(type)
                && MEMORY.getLong(null, MEMORY.getLong(type, CLASS_FIELD) + offset)
                        == MEMORY.getLong(null, MEMORY.getLong(declarer, CLASS_FIELD) + offset))
            count(high, low);
    }

    @Hidden @DontInline public static void caught(short high, byte low) {
        onCatch(high, low);
        refreshRow();
    }

    /** Returns this class if the name is its own, and otherwise null. */
    @Hidden public static native Class<?> find(String name);

    @Hidden @DontInline private static void enterSlowly(short high, byte low) {
        onEnter(high, low);
        refreshRow();
    }

    @Hidden @DontInline private static void leaveSlowly(short high, byte low) {
        onLeave(high, low);
        refreshRow();
    }

    @Hidden @DontInline private static void countSlowly(short high, byte low) {
        onEnter(high, low);
        onLeave(high, low);
        refreshRow();
    }

    @Hidden @ForceInline private static long topRow(long slot) {
        long top = MEMORY.getLong(null, MEMORY.getLong(null, slot + SLOT_RECORD) + THREAD_TOP);
        return MEMORY.getLong(null, top + FRAME_ROW);
    }

    /** Java code does this, since a detach waits for it before it unmaps the agent's memory. */
    @Hidden @ForceInline private static void refreshRow() {
        long id = MEMORY.getLong(Thread.currentThread(), THREAD_ID);
        long slot = SLOTS + (id & SLOT_MASK) * SLOT_SIZE;
        if (MEMORY.getLong(null, slot) == id)
            MEMORY.putLong(null, slot + SLOT_ROW, topRow(slot));
    }

    @Hidden private static native void onEnter(short high, byte low);
    @Hidden private static native void onLeave(short high, byte low);
    @Hidden private static native void onCatch(short high, byte low);

    private static native long constant(String name);

    private static long[][] emptyKeys() {
        long[][] pages = new long[1 << 16][];
        java.util.Arrays.fill(pages, new long[256]);
        return pages;
    }

    private static Object allocated;

    private static void allocate(int objects) {
        for (int i = 0; i < objects; i++)
            allocated = new int[2];
    }

    private static void exercise(int calls) {
        for (int i = 0; i < calls; i++) {
            enterSlowly((short) 0, (byte) 0);
            leaveSlowly((short) 0, (byte) 0);
        }
    }

    private static void rehearse(int calls) {
        for (int i = 0; i < calls; i++) {
            enter((short) 0, (byte) 0);
            count((short) 0, (byte) 0);
            leave((short) 0, (byte) 0);
        }
    }
}
