// Each function prints its name and how long it waited.
// build: -O
use std::io::Read;
use std::os::fd::AsRawFd;
use std::process::{Command, Stdio};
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

#[inline(never)]
fn read_pipe() {
    let child = Command::new("sleep").arg("0.1").stdout(Stdio::piped()).spawn().unwrap();
    let start = Instant::now();
    child.stdout.unwrap().read(&mut [0]).unwrap();
    println!("planted::read_pipe {}", start.elapsed().as_nanos());
}

extern "C" {
    fn clock_gettime(clock: i32, time: &mut [i64; 2]) -> i32;
    fn mmap(at: usize, size: usize, access: i32, flags: i32, file: i32, from: i64) -> *const u8;
}

fn off_cpu() -> i64 {
    let (mut wall, mut cpu) = ([0; 2], [0; 2]);
    unsafe { (clock_gettime(1, &mut wall), clock_gettime(3, &mut cpu)) };
    (wall[0] - cpu[0]) * 1_000_000_000 + wall[1] - cpu[1]
}

#[inline(never)]
fn touch_pages() {
    let pages: Vec<_> = std::fs::read_dir("pages")
        .unwrap()
        .map(|entry| std::fs::File::open(entry.unwrap().path()).unwrap())
        .map(|file| unsafe { mmap(0, 1, 1, 1, file.as_raw_fd(), 0) })
        .collect();
    let before = off_cpu();
    for page in pages {
        unsafe { page.read_volatile() };
    }
    println!("planted::touch_pages {}", off_cpu() - before);
}

#[inline(never)]
fn spin() {
    let before = off_cpu();
    for step in 0..200_000_000 {
        std::hint::black_box(step);
    }
    println!("planted::spin {}", off_cpu() - before);
}

fn against(other: fn(mpsc::Sender<()>), waiter: fn()) {
    let (started, has_started) = mpsc::channel();
    let thread = thread::spawn(move || other(started));
    has_started.recv().unwrap();
    waiter();
    thread.join().unwrap();
}

fn main() {
    if std::env::args().len() > 1 {
        touch_pages();
        return spin();
    }
    read_pipe();
    against(rebuild_table, look_up);
    against(write_index, read_index);
    nap();
    join_job();
    wait_for_work();
}
