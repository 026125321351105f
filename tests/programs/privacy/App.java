class App {
    static String password = "HIDDEN static".trim();
    private String token = "HIDDEN field".trim();

    static class Plain {
        static final String KEY = "HIDDEN in a class with a default constructor";
    }

    enum Level {
        LOW("HIDDEN in an enum");

        Level(String code) {
            code.length(); // SHOWN
        }
    }

    App() {
        token.length(); // SHOWN
    }

    void unused() {
        token = "HIDDEN in a method that never runs";
    }

    public static void main(String[] arguments) { // SHOWN
        new App(); // SHOWN
        new Plain();
        Level.values();
    }
}
