//! Data that looks like a thread's generator, and lies where that does.
use rand10::{Rng as _, SeedableRng as _};
use rand9::{RngCore as _, SeedableRng as _};
use std::cell::UnsafeCell;
use std::rc::Rc;

/// An `Rc` with all that is in it.
type Bytes = [u64; 42];

#[repr(C)]
struct Budgeted(rand9::rngs::StdRng, [i64; 2]);

/// The `Rc` that this handle of a thread's generator stands for.
fn copy_of<Handle>(handle: &Handle) -> Bytes {
    unsafe { **(handle as *const Handle).cast::<*const Bytes>() }
}

thread_local! {
    // Just what rand 0.10 has, but seeded.
    static SEEDED: Rc<UnsafeCell<rand10::rngs::StdRng>> =
        Rc::new(UnsafeCell::new(rand10::rngs::StdRng::seed_from_u64(7)));
    static BUDGETED: Rc<UnsafeCell<Budgeted>> =
        Rc::new(UnsafeCell::new(Budgeted(rand9::rngs::StdRng::seed_from_u64(7), [65536, 65280])));
    static IN_A_VEC: Vec<u64> = copy_of(&rand9::rng()).to_vec();
    static IN_A_BOX: Box<[Bytes; 2]> = Box::new([copy_of(&rand10::rng()); 2]);
    static IN_AN_RC: Rc<[u64; 40]> = Rc::new(copy_of(&rand9::rng())[2..].try_into().unwrap());
}

pub fn draw_seeded() -> [u64; 2] {
    [
        SEEDED.with(|rng| unsafe { &mut *rng.get() }.next_u64()),
        BUDGETED.with(|rng| unsafe { &mut *rng.get() }.0.next_u64()),
    ]
}

/// The same number each time, unless a copy was written to.
pub fn sum_of_copies() -> u64 {
    let sum = |words: &[u64]| {
        let read = |word| unsafe { std::ptr::read_volatile(word) };
        words.iter().fold(0, |sum, word| sum ^ read(word))
    };
    IN_A_VEC.with(|copy| sum(copy))
        ^ IN_A_BOX.with(|copies| sum(&copies[0]))
        ^ IN_AN_RC.with(|copy| sum(&copy[..])).rotate_left(1)
}
