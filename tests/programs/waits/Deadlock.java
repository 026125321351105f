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
        for (Runnable job : new Runnable[] {Deadlock::transfer, Deadlock::audit, Deadlock::archive})
            new Thread(job).start();
        allHold.arriveAndAwaitAdvance();
        System.out.println("ready");
        System.in.read();
        System.exit(0);
    }
}
