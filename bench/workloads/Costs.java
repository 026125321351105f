// Methods whose probes cost more than their work. It prints the CPU time of each.
import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;

public class Costs {
    static final ThreadMXBean CLOCK = ManagementFactory.getThreadMXBean();
    static long result;

    static long step(long x) { return (x * 31 + 7) ^ (x >>> 9); }
    static long fib(int n) { return n < 2 ? n : fib(n - 1) + fib(n - 2); }

    static long mix(long x) {
        for (int i = 0; i < 20; i++)
            x = (x * 31 + 7) ^ (x >>> 9);
        return x;
    }

    static void tinyCalls() {
        long x = 1;
        for (int i = 0; i < 30_000_000; i++)
            x = step(x);
        result += x;
    }

    static void shortCalls() {
        long x = 1;
        for (int i = 0; i < 3_000_000; i++)
            x = mix(x);
        result += x;
    }

    static void recursion() { result += fib(36); }

    static void time(String name, Runnable work) {
        long start = CLOCK.getCurrentThreadCpuTime();
        work.run();
        System.out.println(name + " " + (CLOCK.getCurrentThreadCpuTime() - start) / 1e6 + " ms");
    }

    public static void main(String[] args) {
        time("tinyCalls", Costs::tinyCalls);
        time("shortCalls", Costs::shortCalls);
        time("recursion", Costs::recursion);
    }
}
