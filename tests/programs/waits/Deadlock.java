import java.util.concurrent.Phaser;
import java.util.concurrent.locks.ReentrantLock;

/** Three threads in a cycle: through two monitors and a ReentrantLock. */
public class Deadlock {
    static final class Accounts {}

    static final class Ledger {}

    static final Accounts accounts = new Accounts();
    static final Ledger ledger = new Ledger();
    static final ReentrantLock journal = new ReentrantLock();
    static final Phaser allHold = new Phaser(4);

    static void transfer() {
        synchronized (accounts) {
            allHold.arriveAndAwaitAdvance();
            synchronized (ledger) {}
        }
    }

    static void audit() {
        synchronized (ledger) {
            allHold.arriveAndAwaitAdvance();
            journal.lock();
        }
    }

    static void archive() {
        journal.lock();
        allHold.arriveAndAwaitAdvance();
        synchronized (accounts) {}
    }

    public static void main(String[] arguments) throws Exception {
        Thread transfer = new Thread(Deadlock::transfer), archive = new Thread(Deadlock::archive);
        for (Thread thread : new Thread[] {transfer, new Thread(Deadlock::audit), archive})
            thread.start();
        allHold.arriveAndAwaitAdvance();
        while (transfer.getState() != Thread.State.BLOCKED || !journal.hasQueuedThreads()
               || archive.getState() != Thread.State.BLOCKED)
            Thread.sleep(10);
        System.out.println("ready");
        System.in.read();
        System.exit(0);
    }
}
