mod shop {
    #[inline(never)]
    pub fn leaf(n: usize) -> usize { unsafe { std::ptr::read_volatile(&n) } }
    #[inline(always)]
    pub fn price(n: usize) -> usize { leaf(n) + 1 }
    #[inline(never)]
    pub fn each<T: Into<usize>>(n: T) -> usize { price(n.into()) * 3 }
}
fn main() { println!("{}", shop::each(std::env::args().count() as u8)); }
