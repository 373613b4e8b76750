//! Seeded values, drawn from few enough choices that ties and shared prefixes are common.

use std::cmp::Reverse;

use fastrand::Rng;

use crate::types::{Event, OrderBean, Ranked, Tree, Visit};

pub trait Random {
    fn random(rng: &mut Rng) -> Self;
}

pub fn any<T: Random>(rng: &mut Rng) -> T {
    T::random(rng)
}

macro_rules! random {
    ($($ty:ty => |$rng:ident| $value:expr;)*) => {$(
        impl Random for $ty {
            fn random($rng: &mut Rng) -> Self {
                $value
            }
        }
    )*};
}

pub(crate) use random;

macro_rules! integers {
    ($($ty:ident)*) => {$(random! {
        $ty => |rng| {
            let choices = [0, 1, 2, !0, $ty::MIN, $ty::MAX, rng.$ty(..) >> rng.u32(..$ty::BITS)];
            rng.choice(choices).unwrap()
        };
    })*};
}
integers!(i8 i16 i32 i64 i128 isize u8 u16 u32 u64 u128 usize);

random! {
    bool => |rng| rng.bool();
    char => |rng| rng.choice(['\0', '\x01', '\x02', 'a', '\x7f', 'é', '米', '😀']).unwrap();
    f32 => |rng| if rng.bool() { any::<f64>(rng) as f32 } else { f32::from_bits(any(rng)) };
    f64 => |rng| {
        let choices = [-0.0, f64::INFINITY, f64::NEG_INFINITY, f64::NAN, f64::from_bits(any(rng))];
        rng.choice(choices).unwrap()
    };
    String => |rng| {
        let prefix = "x".repeat(rng.choice([0, 0, 0, 7, 15, 30]).unwrap());
        prefix + &String::from_iter(any::<Vec<char>>(rng))
    };
    &'static str => |rng| any::<String>(rng).leak();
    &'static [u8] => |rng| any::<Vec<u8>>(rng).leak();
    Event => |rng| match rng.u8(..3) {
        0 => Event::Click(any(rng), any(rng)),
        1 => Event::Leave,
        _ => Event::Buy { items: any(rng) },
    };
    Tree => |rng| match rng.u8(..4) {
        0 => Tree::Wrap(Box::new(any(rng))),
        1 => Tree::Fork(any(rng)),
        _ => Tree::Leaf(any(rng)),
    };
    OrderBean<'static> => |rng| OrderBean { id: any(rng), pid: rng.u32(..2), amount: any(rng), pname: any(rng) };
    Visit<'static> => |rng| {
        let user = rng.choice(["", "a\0", "a"]).unwrap().into();
        Visit { time: any(rng), hits: any(rng), order: any(rng), event: any(rng), user }
    };
    Ranked<'static, 'static, &'static str, i16, 2> => |rng| Ranked(any(rng), any(rng), any(rng), any(rng), None);
}

impl<T: Random> Random for Option<T> {
    fn random(rng: &mut Rng) -> Self {
        rng.bool().then(|| any(rng))
    }
}

impl<T: Random> Random for Vec<T> {
    fn random(rng: &mut Rng) -> Self {
        (0..rng.u8(..4)).map(|_| any(rng)).collect()
    }
}

impl<T: Random> Random for Reverse<T> {
    fn random(rng: &mut Rng) -> Self {
        Reverse(any(rng))
    }
}

impl<A: Random, B: Random> Random for (A, B) {
    fn random(rng: &mut Rng) -> Self {
        (any(rng), any(rng))
    }
}

impl<T: Random, const N: usize> Random for [T; N] {
    fn random(rng: &mut Rng) -> Self {
        std::array::from_fn(|_| any(rng))
    }
}
