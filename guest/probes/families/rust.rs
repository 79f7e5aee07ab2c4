// The audit's probes for Rust's crate rand. See ../main.cpp for the protocol.
use std::sync::mpsc::channel;

fn main() {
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
}
