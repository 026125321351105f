// Builds an index of made-up words, with maps, sorting and formatting.
use std::collections::{BTreeMap, HashMap};

fn word(state: &mut u64) -> String {
    *state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
    format!("{:x}-{}", *state >> 50, (*state >> 20) % 7)
}

fn main() {
    let mut state = 1;
    let mut places: HashMap<String, Vec<u32>> = HashMap::new();
    for line in 0..1_500_000 {
        places.entry(word(&mut state)).or_default().push(line);
    }
    let sorted: BTreeMap<_, _> = places.iter().map(|(word, lines)| (word.to_uppercase(), lines)).collect();
    let mut report: Vec<String> = sorted.iter().map(|(word, lines)| format!("{lines:?} {word}")).collect();
    report.sort();
    println!("{}", report.iter().map(String::len).sum::<usize>());
}
