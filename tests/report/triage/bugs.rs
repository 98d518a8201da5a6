// I indexes past an end, U unwraps nothing, and R recurses for ever.
use std::io::Read;

#[inline(never)]
fn index(input: &[u8]) -> u8 {
    input[input[1] as usize]
}

#[inline(never)]
fn unwrap(input: &[u8]) -> u8 {
    *input.get(100).unwrap()
}

#[inline(never)]
fn recurse(input: &[u8]) -> u8 {
    if input.is_empty() { 0 } else { std::hint::black_box(recurse(input)) }
}

fn main() {
    let mut input = Vec::new();
    std::io::stdin().read_to_end(&mut input).unwrap();
    let result = match input.first() {
        Some(b'I') => index(&input),
        Some(b'U') => unwrap(&input),
        Some(b'R') => recurse(&input),
        _ => 0,
    };
    println!("{result}");
}
