//! Beside the thread generator, one that is seeded from the system and lies who knows where.
use rand9::{RngCore, SeedableRng};

fn main() {
    let mut own = Box::new(rand9::rngs::StdRng::from_os_rng());
    for _ in [Ok(String::new())].into_iter().chain(std::io::stdin().lines()) {
        println!(r#"{{"own": {}, "thread": {}}}"#, own.next_u64(), rand9::random::<u64>());
    }
}
