//! The thread generator and a HashMap, and nothing else that is random.
fn main() {
    let mut seen = std::collections::HashSet::new();
    for _ in [Ok(String::new())].into_iter().chain(std::io::stdin().lines()) {
        let value = rand9::random::<u64>();
        seen.insert(value);
        println!(r#"{{"thread": {value}, "count": {}}}"#, seen.len());
    }
}
