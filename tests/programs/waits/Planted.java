import java.io.File;
import java.lang.management.ManagementFactory;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.ReentrantLock;

/** Each method prints its name and how long it waited. */
public class Planted {
    static final class Table {}

    interface Step {
        void run() throws Exception;
    }

    static final long HOLD_MS = 150;
    static final Table table = new Table();
    static final ReentrantLock index = new ReentrantLock();
    static final Semaphore started = new Semaphore(0);
    static ServerSocket listener;
    static volatile long sink;

    static void report(String name, long start) {
        long ns = System.nanoTime() - start;
        System.out.println(new StringBuilder("Planted.").append(name).append(' ').append(ns));
    }

    static void dawdle() throws Exception {
        started.release();
        Thread.sleep(HOLD_MS);
    }

    static void rebuildTable() throws Exception {
        synchronized (table) {
            dawdle();
        }
    }

    static void lookUp() {
        long start = System.nanoTime();
        synchronized (table) {
            report("lookUp", start);
        }
    }

    static void writeIndex() throws Exception {
        index.lock();
        dawdle();
        index.unlock();
    }

    static void readIndex() {
        long start = System.nanoTime();
        index.lock();
        report("readIndex", start);
        index.unlock();
    }

    static void serve() throws Exception {
        Socket client = listener.accept();
        client.getOutputStream().write(1);
        dawdle();
        client.getOutputStream().write(1);
    }

    static void askServer(Socket server) throws Exception {
        var input = server.getInputStream();
        long start = System.nanoTime();
        input.read();
        report("askServer", start);
    }

    static void nap() throws Exception {
        long start = System.nanoTime();
        Thread.sleep(HOLD_MS);
        report("nap", start);
    }

    static void joinJob(Thread job) throws Exception {
        long start = System.nanoTime();
        job.join();
        report("joinJob", start);
    }

    static void waitForWork(LinkedBlockingQueue<String> jobs) throws Exception {
        long start = System.nanoTime();
        jobs.poll(HOLD_MS, TimeUnit.MILLISECONDS);
        report("waitForWork", start);
    }

    static long cpu() {
        return ManagementFactory.getThreadMXBean().getCurrentThreadCpuTime();
    }

    static void touchPages(ByteBuffer[] pages) {
        for (ByteBuffer page : pages) sink += page.get(0);
    }

    static void spin() {
        for (int step = 0; step < 20_000_000; step++) sink += step;
    }

    static void waitForTheMachine() throws Exception {
        File[] files = new File("pages").listFiles();
        var pages = new ByteBuffer[files.length];
        for (int i = 0; i < files.length; i++)
            pages[i] = FileChannel.open(files[i].toPath()).map(FileChannel.MapMode.READ_ONLY, 0, 1);
        long before = -cpu() + System.nanoTime();
        touchPages(pages);
        report("touchPages", before + cpu());
        before = -cpu() + System.nanoTime();
        spin();
        report("spin", before + cpu());
    }

    static Thread start(Step step) throws Exception {
        Thread thread = new Thread(() -> {
            try {
                step.run();
            } catch (Exception e) {
                throw new IllegalStateException(e);
            }
        });
        thread.start();
        started.acquire();
        return thread;
    }

    public static void main(String[] arguments) throws Exception {
        if (arguments.length > 0) {
            waitForTheMachine();
            return;
        }
        listener = new ServerSocket(0, 1, InetAddress.getByName("127.0.0.1"));
        Socket server = new Socket(listener.getInetAddress(), listener.getLocalPort());
        start(Planted::rebuildTable);
        lookUp();
        start(Planted::writeIndex);
        readIndex();
        start(Planted::serve);
        server.getInputStream().read(); // The first read loads classes.
        askServer(server);
        nap();
        joinJob(start(Planted::dawdle));
        waitForWork(new LinkedBlockingQueue<>());
        System.out.println("port " + listener.getLocalPort());
    }
}
