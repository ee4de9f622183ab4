// about: Rust methods by their type, with or without their trait, inlined or not, and lines in optimised code
// build: rustc -g -C opt-level=0 --crate-name farm -o plain "$SRC"
// build: rustc -g -C opt-level=2 --crate-name farm -o fast "$SRC"
// sonde: count new=farm::Barn::new 'fill=Barn::fill' speak=farm::Barn::speak 'exact=<farm::Silo as farm::Speak>::speak' put=farm::Crate::put line=farm::Barn::fill:2 'all=farm::Barn::*' -- ./plain
// hits: {"new":1,"fill":3,"speak":1,"exact":1,"put":2,"line":2,"all":5}
// sonde: count new=farm::Barn::new 'fill=Barn::fill' speak=farm::Barn::speak 'exact=<farm::Silo as farm::Speak>::speak' put=farm::Crate::put line=farm::Barn::fill:2 'all=farm::Barn::*' -- ./fast
// hits: {"new":1,"fill":3,"speak":1,"exact":1,"put":2,"line":2,"all":5}
use std::hint::black_box;

struct Barn(u32);
struct Silo;
struct Crate<T>(Vec<T>);

trait Speak {
    fn speak(&self);
}

impl Barn {
    #[inline(never)]
    fn new(bales: u32) -> Self {
        Barn(black_box(bales))
    }

    fn fill(&mut self, bales: u32) {
        if bales > 0 {
            println!("filling {}", self.0);
        }
        self.0 += black_box(bales);
    }
}

impl Speak for Barn {
    fn speak(&self) {
        println!("barn {}", self.0);
    }
}

impl Speak for Silo {
    fn speak(&self) {
        println!("silo");
    }
}

impl<T> Crate<T> {
    #[inline(never)]
    fn put(&mut self, item: T) {
        self.0.push(item);
    }
}

fn main() {
    let mut barn = Barn::new(1);
    for bales in 0..black_box(3) {
        barn.fill(bales);
    }
    barn.speak();
    Silo.speak();
    black_box(Crate(vec![])).put(1u8);
    black_box(Crate(vec![])).put("hay");
}
