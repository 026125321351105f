// Calls intrinsics in ways that do not name them, often enough for the JIT to replace them.
import java.lang.ref.SoftReference;
import java.lang.ref.WeakReference;
import java.util.function.IntBinaryOperator;
import java.util.function.Supplier;
import java.util.function.ToIntFunction;

public class IndirectIntrinsics {
    interface Sheep {
        static Object clone() { return "not Object's"; }
    }

    static class Plain implements Cloneable, Runnable {
        public void run() {}
        Object copy() throws CloneNotSupportedException { return super.clone(); }
    }

    static class Heir extends Plain {
        @Override public int hashCode() { return super.hashCode() + 1; }
        @Override Object copy() throws CloneNotSupportedException { return super.clone(); }
    }

    static class Last extends Heir {
        @Override public int hashCode() { return super.hashCode() + 1; }
    }

    static class Weak extends WeakReference<Object> implements Supplier<Object> {
        Weak() { super(PLAIN); }
    }

    static final Plain PLAIN = new Plain(), HEIR = new Heir(), LAST = new Last();
    static final int[] ARRAY = new int[4];
    /** Four of them have Object's hashCode. */
    static final Object[] MIXED = {PLAIN, ARRAY, "text", 7, Plain.class, new Object(), LAST};
    static final IntBinaryOperator MIN = Math::min;
    static final ToIntFunction<Object> HASH = Object::hashCode;
    static final Weak WEAK = new Weak();
    static final SoftReference<Object> SOFT = new SoftReference<>(PLAIN);
    static final Supplier<?>[] SUPPLIERS = {WEAK, () -> 1};
    static Object kept;
    static long sum;

    static void hashes() {
        for (Object each : MIXED)
            sum += each.hashCode();
        Runnable task = PLAIN;
        sum += task.hashCode();
        kept = Sheep.clone();
    }

    static void clones() throws CloneNotSupportedException {
        kept = ARRAY.clone();
        kept = PLAIN.copy();
        kept = HEIR.copy();
    }

    static void getters() {
        kept = WEAK.get();
        kept = SOFT.get();
        for (Supplier<?> supplier : SUPPLIERS)
            kept = supplier.get();
    }

    static void references(int number) {
        sum += MIN.applyAsInt(number, 8) + HASH.applyAsInt(PLAIN) + HASH.applyAsInt("text");
    }

    static void strings(int number) {
        CharSequence text = new StringBuilder().append("n").append(number);
        kept = text.toString();
        kept = new StringBuilder().append("n").append(number).toString();
        sum += Character.isDigit(number & 127) ? 1 : 0;
    }

    public static void main(String[] args) throws CloneNotSupportedException {
        for (int i = args.length > 0 ? Integer.parseInt(args[0]) : 200000; i > 0; i--) {
            hashes();
            clones();
            getters();
            references(i);
            strings(i);
        }
        kept = null;
        try {
            kept.hashCode();
        } catch (NullPointerException expected) {
            System.out.println(expected.getMessage());
        }
    }
}
