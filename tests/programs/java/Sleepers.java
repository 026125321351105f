// Three methods that each print, sleep and call the next. main times them with its own clock.
public class Sleepers {
    static void func_c() throws InterruptedException {
        System.out.println("Function C");
        Thread.sleep(200);
    }

    static void func_b() throws InterruptedException {
        System.out.println("Function B");
        Thread.sleep(200);
        func_c();
    }

    static void func_a() throws InterruptedException {
        System.out.println("Function A");
        Thread.sleep(200);
        func_b();
    }

    public static void main(String[] args) throws InterruptedException {
        long start = System.nanoTime();
        func_a();
        System.out.println(System.nanoTime() - start);
    }
}
