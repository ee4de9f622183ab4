// Instantiates and runs much of Rust's standard library, the same way on every run.
use std::collections::{BTreeMap, BinaryHeap, VecDeque};
use std::hint::black_box;

#[derive(Debug, Clone, PartialEq)]
enum Token { Number(i64), Name(String), Sign(char) }

#[derive(Debug)]
enum Tree { Leaf(Token), Pair { sign: char, left: Box<Tree>, right: Box<Tree> } }

fn tokens(text: &str) -> VecDeque<Token> {
    let one = |word: &str| match (word.parse(), word.chars().next()) {
        (Ok(number), _) => Token::Number(number),
        (_, Some(sign)) if !sign.is_alphabetic() => Token::Sign(sign),
        _ => Token::Name(word.to_lowercase()),
    };
    text.split_whitespace().map(one).collect()
}

fn parse(input: &mut VecDeque<Token>) -> Result<Tree, String> {
    match input.pop_front().ok_or("the text ends early")? {
        Token::Sign(sign) => Ok(Tree::Pair { sign, left: Box::new(parse(input)?), right: Box::new(parse(input)?) }),
        other => Ok(Tree::Leaf(other)),
    }
}

fn value(tree: &Tree, names: &BTreeMap<String, i64>) -> Option<i64> {
    match tree {
        Tree::Leaf(Token::Number(number)) => Some(*number),
        Tree::Leaf(Token::Name(name)) => names.get(name).copied(),
        Tree::Leaf(_) => None,
        Tree::Pair { sign: '+', left, right } => value(left, names)?.checked_add(value(right, names)?),
        Tree::Pair { left, right, .. } => value(left, names)?.checked_mul(value(right, names)?),
    }
}

fn main() {
    let mut names: BTreeMap<String, i64> = (0..30).map(|n| (format!("n{}", n * 7 % 30), n - 9)).collect();
    for n in 0..30 {
        names.insert(format!("m{}", n * 11 % 30), n);
        names.remove(&format!("n{}", n * 2 + 10));
    }
    let mut heap = BinaryHeap::new();
    for line in black_box("+ 1 * N3 -4\n* m7 + n1 é\n+ 2").lines() {
        let tree = parse(&mut tokens(line));
        heap.push((tree.as_ref().ok().and_then(|tree| value(tree, &names)), line.replace(' ', "_")));
        println!("{tree:?}");
    }
    let mut pairs: Vec<(i64, &str)> = names.iter().map(|(name, n)| (n * 13 % 17, name.as_str())).collect();
    pairs.sort_by_key(|pair| pair.0);
    pairs.dedup_by_key(|pair| pair.0);
    pairs.sort_unstable_by(|a, b| b.1.cmp(a.1));
    println!("{:?} {}", heap.into_sorted_vec(), pairs.iter().map(|pair| pair.1).collect::<Vec<_>>().join(","));
}
