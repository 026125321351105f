// Makes objects with new, clone and reflection, and keeps them from being optimized away.
public class Allocations {
    static class Point implements Cloneable {
        Object copy() throws CloneNotSupportedException {
            return clone();
        }
    }

    static volatile Object kept;

    public static void main(String[] args) throws Exception {
        var constructor = Point.class.getDeclaredConstructor();
        for (int i = 0; i < 20000; i++) {
            Point point = new Point();
            kept = new Point[] {point};
            kept = point.copy();
            kept = constructor.newInstance();
        }
        System.out.println("made");
    }
}
