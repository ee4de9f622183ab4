// about: Rust enums with data, boxes and counted pointers, before an unoptimised prologue and as results of each size
// build: rustc -g --crate-name shop -o slow "$SRC"
// build: rustc -g -C opt-level=1 --crate-name shop -o fast "$SRC"
// sonde: trace 'a=shop::pick $params' 'b=shop::hold boxed counted boxed.x counted->y text' -- ./slow
// values: [{"maybe":{"Some":5},"name":{"Some":"five"},"shape":{"Rect":{"w":2,"h":3}},"flag":true,"pair":{"0":1,"1":-2}},{"maybe":"None","name":"None","shape":"Empty","flag":false,"pair":{"0":3,"1":4}},{"boxed":{"x":1,"y":2},"counted":{"x":3,"y":4},"boxed.x":1,"counted->y":4,"text":"owned"}]
// sonde: trace 'a=shop::pick maybe name shape shape.Rect.h' -- ./fast
// values: [{"maybe":{"Some":5},"name":{"Some":"five"},"shape":{"Rect":{"w":2,"h":3}},"shape.Rect.h":3},{"maybe":"None","name":"None","shape":"Empty","shape.Rect.h":null}]
// sonde: trace 'a=shop::pick%return $retval' 'b=shop::parse%return text $retval' 'c=shop::small%return $retval' 'd=shop::triple%return $retval' 'e=shop::word%return $retval' 'f=shop::either%return $retval' 'g=shop::uneven%return $retval' -- ./slow
// values: [{"$retval":{"Some":11}},{"$retval":"None"},{"text":"12","$retval":{"Ok":12}},{"text":"x","$retval":{"Err":"bad x"}},{"$retval":[1,2,3]},{"$retval":{"0":7,"1":8,"2":9}},{"$retval":{"Some":"ab"}},{"$retval":{"Err":-3}},{"$retval":{"Err":9}}]
// sonde: trace 'a=shop::pick%return $retval' 'b=shop::parse%return text $retval' 'c=shop::small%return $retval' 'd=shop::triple%return $retval' 'e=shop::word%return $retval' 'f=shop::either%return $retval' 'g=shop::uneven%return $retval' -- ./fast
// values: [{"$retval":{"Some":11}},{"$retval":"None"},{"text":"12","$retval":{"Ok":12}},{"text":"x","$retval":{"Err":"bad x"}},{"$retval":[1,2,3]},{"$retval":{"0":7,"1":8,"2":9}},{"$retval":{"Some":"ab"}},{"$retval":{"Err":-3}},{"$retval":{"Err":9}}]
// sonde: count --if 'maybe == "Some" && shape != "Empty" && maybe.Some == 5' --by name shop::pick -- ./slow
// records: [{"key":[{"Some":"five"}],"count":1}]
// hits: {"shop::pick":1}
use std::hint::black_box;
use std::rc::Rc;

#[derive(Debug)]
enum Shape { Empty, Rect { w: u32, h: u32 } }
#[derive(Debug)]
struct Point { x: i32, y: i32 }

#[inline(never)]
fn pick(maybe: Option<u32>, name: Option<&str>, shape: &Shape, flag: bool, pair: (u8, i64)) -> Option<u32> {
    println!("{maybe:?} {name:?} {shape:?} {flag} {pair:?}");
    match shape {
        Shape::Rect { w, h } => maybe.map(|n| n + w * h),
        Shape::Empty => None,
    }
}

#[inline(never)]
fn hold(boxed: Box<Point>, counted: Rc<Point>, text: &String) {
    println!("{} {} {text}", boxed.x, counted.y);
}

#[inline(never)]
fn parse(text: &str) -> Result<u64, String> { text.parse().map_err(|_| format!("bad {text}")) }
#[inline(never)]
fn small(n: u8) -> [u8; 3] { [n, n + 1, n + 2] }
#[inline(never)]
fn triple(n: u32) -> (u32, u32, u32) { (n, n + 1, n + 2) }
#[inline(never)]
fn word(text: &str) -> Option<&str> { text.split(' ').next() }
#[inline(never)]
fn either(n: i32) -> Result<u32, i32> { if n < 0 { Err(n) } else { Ok(n as u32 * 2) } }
#[inline(never)]
fn uneven(n: u8) -> Result<u32, u8> { if n > 5 { Err(n) } else { Ok(1) } }

fn main() {
    let rect = Shape::Rect { w: 2, h: 3 };
    println!("{:?}", pick(black_box(Some(5)), black_box(Some("five")), black_box(&rect), black_box(true), black_box((1, -2))));
    println!("{:?}", pick(black_box(None), black_box(None), black_box(&Shape::Empty), black_box(false), black_box((3, 4))));
    hold(Box::new(Point { x: 1, y: 2 }), Rc::new(Point { x: 3, y: 4 }), &"owned".to_string());
    println!("{:?} {:?}", parse(black_box("12")), parse(black_box("x")));
    println!("{:?} {:?} {:?}", small(black_box(1)), triple(black_box(7)), word(black_box("ab cd")));
    println!("{:?} {:?}", either(black_box(-3)), uneven(black_box(9)));
}
