package java.lang;

import jdk.internal.vm.annotation.Hidden;

/**
 * What rewritten methods call. It is in java.lang because every module reads that package and every
 * class loader delegates it. Hidden keeps it out of the trace of a StackOverflowError.
 */
public final class CalltimeProbes {
    private CalltimeProbes() {}

    @Hidden public static native void enter(short idHigh, byte idLow);
    @Hidden public static native void leave(short idHigh, byte idLow);
    @Hidden public static native void caught(short idHigh, byte idLow);

    private static void exercise(int calls) {
        for (int i = 0; i < calls; i++) {
            enter((short) 0, (byte) 0);
            leave((short) 0, (byte) 0);
        }
    }
}
