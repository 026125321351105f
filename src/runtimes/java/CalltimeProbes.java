package java.lang;

import jdk.internal.vm.annotation.Hidden;

/**
 * What rewritten methods call. It is in java.lang because every module reads that package.
 * Hidden keeps it out of the trace of a StackOverflowError.
 */
public final class CalltimeProbes {
    private CalltimeProbes() {}

    @Hidden public static native void enter(short idHigh, byte idLow);
    @Hidden public static native void leave(short idHigh, byte idLow);
    @Hidden public static native void caught(short idHigh, byte idLow);

    /** Returns this class if the name is its own, and otherwise null. */
    @Hidden public static native Class<?> find(String name);

    private static Object allocated;

    private static void allocate(int objects) {
        for (int i = 0; i < objects; i++)
            allocated = new int[2];
    }

    private static void exercise(int calls) {
        for (int i = 0; i < calls; i++) {
            enter((short) 0, (byte) 0);
            leave((short) 0, (byte) 0);
        }
    }
}
