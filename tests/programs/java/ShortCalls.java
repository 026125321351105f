// Two loops do the same arithmetic, and one does it in short calls. Prints the CPU time of each.
import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;

public class ShortCalls {
    static final ThreadMXBean CLOCK = ManagementFactory.getThreadMXBean();
    static long state = 1;

    static long mix(long x) {
        for (int i = 0; i < 20; i++)
            x = (x * 31 + 7) ^ (x >>> 9);
        return x;
    }

    static void calls() {
        for (int i = 0; i < 5_000_000; i++)
            state = mix(state);
    }

    static void noCalls() {
        for (int i = 0; i < 100_000_000; i++)
            state = (state * 31 + 7) ^ (state >>> 9);
    }

    static void time(String name, Runnable work) {
        long start = CLOCK.getCurrentThreadCpuTime();
        work.run();
        System.out.println(name + " " + (CLOCK.getCurrentThreadCpuTime() - start) / 1e6 + " ms");
    }

    public static void main(String[] args) {
        time("calls", ShortCalls::calls);
        time("noCalls", ShortCalls::noCalls);
    }
}
