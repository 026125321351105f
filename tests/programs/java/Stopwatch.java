// A busy method whose first instruction calls an intrinsic. Prints the CPU time that it took.
import java.lang.management.ManagementFactory;

public class Stopwatch {
    static long spin() {
        long x = System.nanoTime();
        for (int i = 0; i < 10_000; i++)
            x = (x * 31 + 7) ^ (x >>> 9);
        return x;
    }

    static long state;

    public static void main(String[] args) {
        var clock = ManagementFactory.getThreadMXBean();
        long start = clock.getCurrentThreadCpuTime();
        for (int i = 0; i < 30_000; i++)
            state += spin();
        System.out.println(clock.getCurrentThreadCpuTime() - start);
    }
}
