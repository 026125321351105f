// build: -O --crate-name panics
// expect: panics::parse::digit 10
// expect: panics::checked 10
mod parse {
    #[inline(never)]
    pub fn digit(n: u32) -> u32 {
        assert!(n % 3 != 0);
        n + 1
    }
}

#[inline(never)]
fn checked(n: u32) -> u32 {
    std::panic::catch_unwind(|| parse::digit(n)).unwrap_or(0)
}

fn main() {
    std::panic::set_hook(Box::new(|_| {}));
    let sum: u32 = (0..10).map(|n| checked(std::hint::black_box(n))).sum();
    println!("{}", sum);
}
