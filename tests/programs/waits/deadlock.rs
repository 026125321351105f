// Two threads take a Mutex and an RwLock in opposite orders, and main joins them.
// build: -O
use std::sync::{Barrier, Mutex, RwLock};

static ACCOUNTS: Mutex<u32> = Mutex::new(0);
static LEDGER: RwLock<u32> = RwLock::new(0);
static ALL_HOLD: Barrier = Barrier::new(3);

#[inline(never)]
fn transfer() {
    let accounts = ACCOUNTS.lock().unwrap();
    ALL_HOLD.wait();
    *LEDGER.write().unwrap() += *accounts;
}

#[inline(never)]
fn audit() {
    let ledger = LEDGER.read().unwrap();
    ALL_HOLD.wait();
    *ACCOUNTS.lock().unwrap() += *ledger;
}

fn main() {
    let threads = [transfer as fn(), audit].map(std::thread::spawn);
    ALL_HOLD.wait();
    println!("ready");
    for thread in threads {
        thread.join().unwrap();
    }
}
