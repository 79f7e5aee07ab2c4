//! A thread generator in a layout that is not renewed.
fn main() {
    println!("{}", rand7::random::<u64>());
    std::io::stdin().lines().count();
}
