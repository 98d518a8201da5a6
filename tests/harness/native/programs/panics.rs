// Rust: threads, a panic that unwinds, and the handler that reports a stack overflow.
use std::io::Read;

fn descend(depth: u64) -> u64 {
    let room = [depth; 512];
    if depth == u64::MAX {
        return 0;
    }
    descend(depth + 1) + unsafe { std::ptr::read_volatile(&room) }[7]
}

fn main() {
    let mut input = String::new();
    std::io::stdin().read_to_string(&mut input).unwrap();
    if input == "overflow" {
        descend(0);
    }
    let length = input.len();
    let worker = std::thread::spawn(move || [1, 2, 3][length]);
    println!("{:?}", worker.join().ok());
}
