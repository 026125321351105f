import java.util.concurrent.Executors;
import java.util.concurrent.atomic.AtomicLong;

/** Prints the nanoseconds that all calls of `handle` and of `slow` took, by its own clock. */
public class VirtualAwaits {
    static final AtomicLong inHandle = new AtomicLong(), inSlow = new AtomicLong();

    static void quick() {}

    static void slow() throws InterruptedException {
        long start = System.nanoTime();
        Thread.sleep(100);
        inSlow.addAndGet(System.nanoTime() - start);
    }

    static Object handle() throws InterruptedException {
        long start = System.nanoTime();
        quick();
        slow();
        return inHandle.addAndGet(System.nanoTime() - start);
    }

    public static void main(String[] arguments) {
        try (var executor = Executors.newVirtualThreadPerTaskExecutor()) {
            for (int i = 0; i < 40; i++)
                executor.submit(VirtualAwaits::handle);
        }
        System.out.println(inHandle + " " + inSlow);
    }
}
