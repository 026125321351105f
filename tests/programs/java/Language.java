// Every kind of method, and every way into and out of one. Its output shows what it can see of itself.
// expect: shop.Language.<clinit> 1
// expect: shop.Language.<init> 2
// expect: shop.Language.compareTo 1
// expect: shop.Language.add(int, int) 8000000
// expect: shop.Language.add(String, double[][]) 1
// expect: shop.Language.when(java.util.Date) 1
// expect: shop.Language.when(java.sql.Date) 2
// expect: shop.Language.lambda$main$0 4
// expect: shop.Language.locked 400000
// expect: shop.Language.dense 12
// expect: shop.Language.sparse 12
// expect: shop.Language.countDown 1
// expect: shop.Language.thrower 60000
// expect: shop.Language.catcher 20000
// expect: shop.Language.afterCatch 20000
// expect: shop.Language.größe𝒳 1
// expect: shop.Language$Greeter.greet 1
// expect: shop.Language$Child.<init> 1
package shop;

import java.util.ArrayList;
import java.util.List;

public class Language implements Comparable<Language> {
    static final Object LOCK = new Object();
    static long total;

    interface Greeter {
        default String greet() {
            return "hello";
        }
    }

    static class Parent {
        Parent(Object argument) {
            throw new IllegalStateException(argument.toString());
        }
    }

    static class Child extends Parent {
        Child(boolean flag) {
            super(new StringBuilder(flag ? "yes" : "no"));
        }
    }

    @Override
    public int compareTo(Language other) {
        return 0;
    }

    static int add(int a, int b) {
        return a + b;
    }

    static String add(String text, double[][] numbers) {
        return text + numbers.length;
    }

    static void when(java.util.Date date) {}

    static void when(java.sql.Date date) {}

    static void größe𝒳() {}

    static long locked(int amount) {
        synchronized (LOCK) {
            return total += amount;
        }
    }

    static int dense(int n) {
        if (n == 11)
            return -1;
        switch (n) {
            case 0: return 10;
            case 1: return 11;
            case 2: n += 1000;
            case 3: return n;
            default: return 0;
        }
    }

    static double sparse(int n) {
        switch (n * n * n) {
            case 1: return 0.5;
            case 27: return 1.5;
            case 1000: return 2.5;
            default: return 0;
        }
    }

    static void countDown(int n) {
        do {
            n--;
        } while (n > 0);
    }

    static void thrower(int depth) {
        if (depth == 0)
            throw new IllegalArgumentException();
        thrower(depth - 1);
    }

    static void afterCatch() {}

    static void catcher() {
        try {
            thrower(2);
        } catch (IllegalArgumentException e) {
            afterCatch();
        }
    }

    static void work() {
        int sum = 0;
        for (int i = 0; i < 2000000; i++)
            sum = add(sum, "calltime".charAt(i & 7));
        for (int i = 0; i < 100000; i++)
            locked(sum & 3);
    }

    static int bottomless(int depth) {
        return bottomless(depth + 1) + 1;
    }

    static void afterOverflow() {}

    static void afterChild() {}

    static void showFailures(String missing) {
        try {
            missing.length();
        } catch (NullPointerException e) {
            System.out.println(e.getMessage() + List.of(e.getStackTrace()));
        }
        try {
            bottomless(0);
        } catch (StackOverflowError e) {
            System.out.println(e.getStackTrace()[0]);
            afterOverflow();
        }
        try {
            new Child(true);
        } catch (IllegalStateException e) {
            System.out.println(List.of(e.getStackTrace()));
            afterChild();
        }
    }

    public static void main(String[] args) throws InterruptedException {
        List<Thread> threads = new ArrayList<>();
        for (int i = 0; i < 4; i++)
            threads.add(new Thread(() -> work()));
        threads.forEach(Thread::start);
        for (Thread thread : threads)
            thread.join();

        Comparable<Language> comparable = new Language();
        System.out.println(total + " " + comparable.compareTo(new Language()));
        System.out.println(add(new Greeter() {}.greet(), new double[3][]));
        when((java.util.Date) null);
        when((java.sql.Date) null);
        when((java.sql.Date) null);
        größe𝒳();
        for (int n = 0; n < 12; n++)
            System.out.println(dense(n) + " " + sparse(n));
        countDown(100);
        for (int i = 0; i < 20000; i++)
            catcher();
        showFailures(null);
        System.out.println(new java.util.TreeSet<>(
            Thread.getAllStackTraces().keySet().stream().map(Thread::getName).toList()));
    }
}
