// Waits for a synchronized method's monitor, while the method is cold and again once it is compiled.
// Prints the nanoseconds that it waited. Then threads compete for another.
// expect: Contention.guarded 200002
// expect: Contention.shared 400000
import java.util.concurrent.CountDownLatch;

public class Contention {
    static int count;

    static synchronized void guarded() {
        count++;
    }

    static synchronized void shared() {
        if (++count % 500 == 0)
            Thread.yield();
    }

    static void waiter() {
        guarded();
    }

    static long waitOnce() throws InterruptedException {
        CountDownLatch held = new CountDownLatch(1);
        new Thread(() -> {
            synchronized (Contention.class) {
                held.countDown();
                try {
                    Thread.sleep(200);
                } catch (InterruptedException unexpected) {
                    throw new AssertionError(unexpected);
                }
            }
        }).start();
        held.await();
        long start = System.nanoTime();
        waiter();
        return System.nanoTime() - start;
    }

    public static void main(String[] args) throws InterruptedException {
        long waited = waitOnce();
        for (int i = 0; i < 200000; i++)
            waiter();
        System.out.println(waited + waitOnce());

        for (int i = 0; i < 4; i++)
            new Thread(() -> {
                for (int j = 0; j < 100000; j++)
                    shared();
            }).start();
    }
}
