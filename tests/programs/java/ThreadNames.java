import java.util.concurrent.Semaphore;

public class ThreadNames {
    static final Semaphore ready = new Semaphore(0), done = new Semaphore(0);

    static void work(String newName) {
        if (newName != null)
            Thread.currentThread().setName(newName);
        ready.release();
        done.acquireUninterruptibly();
    }

    public static void main(String[] arguments) throws InterruptedException {
        Thread[] threads = {new Thread(() -> work(null), "a name that is longer than the kernel's"),
                            new Thread(() -> work("renamed by itself, café")),
                            new Thread(() -> work(null))};
        for (Thread thread : threads) {
            thread.setDaemon(true);
            thread.start();
        }
        ready.acquire(3);
        threads[2].setName("renamed by another thread");
        done.release(2);
        Thread.sleep(300);
    }
}
