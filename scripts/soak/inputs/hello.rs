fn main() { println!("{}", (1..9).sum::<i32>()); }
