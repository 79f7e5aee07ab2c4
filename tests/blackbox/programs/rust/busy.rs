//! For test_generators_under_load.py: threads that do little but draw, in each version of rand,
//! beside threads that come and go, and one that checks its data.
use rand10::Rng as _;
use rand9::RngCore as _;
use std::collections::{BTreeMap, HashMap};
use std::hint::black_box;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::sync::Mutex;
use std::thread::{sleep, spawn};
use std::time::Duration;

mod decoys;

extern "C" {
    fn mmap(at: usize, size: usize, access: i32, flags: i32, file: i32, offset: i64) -> *mut u8;
    fn madvise(at: *mut u8, size: usize, advice: i32) -> i32;
}

/// 24 bytes, so that the buffer ends in the middle of a draw.
fn filled(fill: impl FnOnce(&mut [u8])) -> u64 {
    let mut bytes = [0; 24];
    fill(&mut bytes);
    u64::from_le_bytes(bytes[..8].try_into().unwrap())
}

const DRAWS: [fn() -> u64; 5] = [
    rand8::random,
    rand9::random,
    rand10::random,
    || filled(|bytes| rand9::rng().fill_bytes(bytes)),
    || filled(|bytes| rand10::rng().fill_bytes(bytes)),
];

/// Each thread's first draws after the latest restore.
static FIRST_DRAWS: Mutex<BTreeMap<String, Vec<u64>>> = Mutex::new(BTreeMap::new());
static ROUNDS: AtomicU32 = AtomicU32::new(0);

fn keep_drawing(number: usize, mark: &AtomicU32) {
    loop {
        while mark.load(SeqCst) != 0 {
            black_box(DRAWS[number]());
        }
        let mut first_draws = FIRST_DRAWS.lock().unwrap();
        mark.store(1, SeqCst);
        first_draws.insert(number.to_string(), (0..100).map(|_| DRAWS[number]()).collect());
    }
}

fn check_data() {
    let expected = spawn(|| (0..64).map(|_| decoys::draw_seeded()).collect::<Vec<_>>());
    let expected = expected.join().unwrap();
    loop {
        let round = || {
            let (_, copies) = (DRAWS.map(|draw| draw()), decoys::sum_of_copies());
            let table: HashMap<_, _> = (0..50).map(|_| DRAWS[1]()).map(|key| (key, !key)).collect();
            let mut seeded = vec![decoys::draw_seeded()];
            sleep(Duration::from_millis(30));
            seeded.extend((1..64).map(|_| decoys::draw_seeded()));
            assert!(seeded == expected && decoys::sum_of_copies() == copies);
            assert!(table.iter().all(|(key, value)| table[key] == *value && *value == !key));
        };
        std::thread::scope(|scope| _ = scope.spawn(round));
        ROUNDS.fetch_add(1, SeqCst);
    }
}

fn main() {
    std::panic::set_hook(Box::new(|panic| {
        eprintln!("{panic}");
        std::process::abort()
    }));
    // Every restore wipes these, as they have MADV_WIPEONFORK.
    let marks: &[AtomicU32; DRAWS.len()] = unsafe {
        let page = mmap(0, 4096, 3, 0x22, -1, 0);
        assert_eq!(madvise(page, 4096, 18), 0);
        &*page.cast()
    };
    for (number, mark) in marks.iter().enumerate() {
        spawn(move || keep_drawing(number, mark));
    }
    spawn(check_data);
    for _ in [Ok(String::new())].into_iter().chain(std::io::stdin().lines()) {
        let before = ROUNDS.load(SeqCst);
        while ROUNDS.load(SeqCst) == before || marks.iter().any(|mark| mark.load(SeqCst) == 0) {
            sleep(Duration::from_millis(2));
        }
        println!("{:?}", FIRST_DRAWS.lock().unwrap());
    }
}
