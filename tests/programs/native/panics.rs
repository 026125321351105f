// A panic unwinds through frames and is caught.
// build: -O
use std::hint::black_box;

#[inline(never)]
fn fail_deep(depth: u32) -> u32 {
    if black_box(depth) == 0 {
        panic!("expected");
    }
    black_box(fail_deep(depth - 1)) + 1
}

#[inline(never)]
fn afterwards(caught: usize) {
    std::thread::sleep(std::time::Duration::from_millis(60));
    println!("caught {caught}");
}

fn main() {
    std::panic::set_hook(Box::new(|_| {}));
    let attempts = (0..10).map(|_| std::panic::catch_unwind(|| fail_deep(3)));
    afterwards(attempts.filter(Result::is_err).count());
}
