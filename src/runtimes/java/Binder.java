package calltime;

/**
 * The JVM prints a warning when natives of java.base are registered from anywhere but the bootstrap
 * loader's own code. This class is such code, and is in no module itself.
 */
final class Binder {
    private Binder() {}

    private static native void bindProbes();

    private static void run() {
        bindProbes();
    }

    /** Never called. Binding it shows where the JVM keeps the function of a native method. */
    private static native void marker();
}
