// The audit's probes for Rust's crate rand. See ../main.cpp for the protocol.
//
// For `unclone bench`, an argument is the MiB of heap that it fills first, and keeps alive.
use std::sync::mpsc::channel;

// Small blocks of small numbers and noise, as a service's heap has.
fn fill_heap(mebibytes: usize) -> Vec<Box<[u64; 64]>> {
    let mut noise = 1u64;
    let mut number = |at: usize| {
        noise = noise.wrapping_mul(6364136223846793005).wrapping_add(1);
        noise >> (at % 4 * 20)
    };
    let record = |_| Box::new(std::array::from_fn(&mut number));
    (0..(mebibytes << 20) / 512).map(record).collect()
}

fn main() {
    let mebibytes = std::env::args().nth(1).map(|word| word.parse().unwrap());
    let heap = fill_heap(mebibytes.unwrap_or(0));
    let (ask, asked) = channel();
    let (answer, answers) = channel();
    std::thread::spawn(move || {
        for () in asked {
            answer.send(rand::random::<u128>()).unwrap();
        }
    });
    let report = || {
        ask.send(()).unwrap();
        let (own, other) = (rand::random::<u128>(), answers.recv().unwrap());
        println!("rust_thread_rng={own:x}\trust_other_thread={other:x}");
    };
    report();
    for _ in std::io::stdin().lines() {
        report();
    }
    // Or the compiler may see that nothing reads it.
    unsafe { std::ptr::read_volatile(&heap.as_ptr()) };
}
