// Each function prints its name and how long it waited.
// build: -O
use std::sync::{mpsc, Mutex, RwLock};
use std::thread;
use std::time::{Duration, Instant};

static TABLE: Mutex<u32> = Mutex::new(0);
static INDEX: RwLock<u32> = RwLock::new(0);
const HOLD: Duration = Duration::from_millis(100);

#[inline(never)]
fn rebuild_table(started: mpsc::Sender<()>) {
    let mut table = TABLE.lock().unwrap();
    started.send(()).unwrap();
    thread::sleep(HOLD);
    *table += 1;
}

#[inline(never)]
fn look_up() {
    let start = Instant::now();
    drop(TABLE.lock());
    println!("planted::look_up {}", start.elapsed().as_nanos());
}

#[inline(never)]
fn write_index(started: mpsc::Sender<()>) {
    let mut index = INDEX.write().unwrap();
    started.send(()).unwrap();
    thread::sleep(HOLD);
    *index += 1;
}

#[inline(never)]
fn read_index() {
    let start = Instant::now();
    drop(INDEX.read());
    println!("planted::read_index {}", start.elapsed().as_nanos());
}

#[inline(never)]
fn nap() {
    let start = Instant::now();
    thread::sleep(HOLD);
    println!("planted::nap {}", start.elapsed().as_nanos());
}

#[inline(never)]
fn join_job() {
    let job = thread::spawn(|| thread::sleep(HOLD));
    let start = Instant::now();
    job.join().unwrap();
    println!("planted::join_job {}", start.elapsed().as_nanos());
}

#[inline(never)]
fn wait_for_work() {
    let (_sender, receiver) = mpsc::channel::<()>();
    let start = Instant::now();
    receiver.recv_timeout(HOLD).unwrap_err();
    println!("planted::wait_for_work {}", start.elapsed().as_nanos());
}

fn against(other: fn(mpsc::Sender<()>), waiter: fn()) {
    let (started, has_started) = mpsc::channel();
    let thread = thread::spawn(move || other(started));
    has_started.recv().unwrap();
    waiter();
    thread.join().unwrap();
}

fn main() {
    against(rebuild_table, look_up);
    against(write_index, read_index);
    nap();
    join_job();
    wait_for_work();
}
