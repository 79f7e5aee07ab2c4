//! Answers each line with a draw from the thread generators of three versions of rand.
use rand10::{Rng as _, SeedableRng as _};
use rand8::{RngCore as _, SeedableRng as _};
use rand9::{RngCore as _, SeedableRng as _};
use std::collections::HashMap;
use std::sync::mpsc::channel;

mod decoys;

extern "C" {
    fn syscall(number: i64, ...) -> i64;
}

fn draw() -> [u64; 3] {
    [rand8::random(), rand9::random(), rand10::random()]
}

/// `prepare` runs on that thread first.
fn on_another_thread(prepare: fn()) -> impl Fn() -> [u64; 3] {
    let (ask, asked) = channel();
    let (answer, answers) = channel();
    std::thread::spawn(move || {
        prepare();
        answer.send([0; 3]).unwrap();
        asked.iter().for_each(|()| answer.send(draw()).unwrap());
    });
    answers.recv().unwrap();
    move || {
        ask.send(()).unwrap();
        answers.recv().unwrap()
    }
}

fn main() {
    let threads = [
        ("parked", on_another_thread(|| _ = draw())),
        // Seeded, but with no block yet.
        ("unused", on_another_thread(|| _ = (rand8::thread_rng(), rand9::rng(), rand10::rng()))),
        // Its next draw would take a new seed.
        ("spent", on_another_thread(|| (0..8192).for_each(|_| _ = draw()))),
        // As under musl, the kernel knows no list of its robust locks.
        ("unlisted", on_another_thread(|| _ = (draw(), unsafe { syscall(273, 0usize, 24usize) }))),
    ];
    let mut seeded = (
        rand8::rngs::StdRng::seed_from_u64(7),
        rand9::rngs::StdRng::seed_from_u64(7),
        rand10::rngs::StdRng::seed_from_u64(7),
    );
    let (_, _, copies) = (draw(), decoys::draw_seeded(), decoys::sum_of_copies());
    println!("ready");
    for _ in std::io::stdin().lines() {
        let mut answer = HashMap::new();
        let others = threads.iter().map(|(name, ask)| (*name, ask()));
        for (name, values) in others.chain([("main", draw())]) {
            for (version, value) in [8, 9, 10].into_iter().zip(values) {
                answer.insert(format!("crypto_{name}_{version}"), value);
            }
        }
        let own = [seeded.0.next_u64(), seeded.1.next_u64(), seeded.2.next_u64()];
        for (number, value) in own.into_iter().chain(decoys::draw_seeded()).enumerate() {
            answer.insert(format!("seeded_{number}"), value);
        }
        answer.insert("seeded_copies".into(), decoys::sum_of_copies() ^ copies);
        println!("{answer:?}");
    }
}
