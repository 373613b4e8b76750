//! The values in `fixtures/stored`, which version 0.1.0 wrote. Do not change them.

use std::collections::{BTreeMap, HashMap};
use std::net::Ipv4Addr;

use mr_core::Writable;
use serde::{Deserialize, Serialize};

#[derive(Writable, Debug, PartialEq)]
pub struct Order {
    id: u64,
    price: f64,
    #[mr(vint)]
    amounts: Vec<i32>,
    #[mr(java_utf)]
    name: Option<String>,
    tags: HashMap<String, bool>,
    state: State,
    #[mr(serde)]
    details: Details,
}

#[derive(Writable, Serialize, Deserialize, Debug, PartialEq)]
enum State {
    Open,
    Sent { to: (char, u16) },
}

#[derive(Serialize, Deserialize, Debug, PartialEq)]
struct Details {
    client: Ipv4Addr,
    history: Vec<State>,
    /// Its entries were stored in the order of their hashes.
    hashed: HashMap<u8, f32>,
    sorted: BTreeMap<String, Option<i128>>,
}

pub fn orders() -> Vec<(u32, Order)> {
    let order = |id: u8| Order {
        id: u64::MAX - u64::from(id),
        price: -0.25,
        amounts: vec![-300, id.into()],
        name: (id > 0).then(|| "小米\0".into()),
        tags: [("b".into(), true), ("a".into(), false)].into(),
        state: if id == 0 { State::Open } else { State::Sent { to: ('é', 7) } },
        details: Details {
            client: Ipv4Addr::new(10, 0, 0, id),
            history: vec![State::Open, State::Sent { to: ('x', 1) }],
            hashed: (0..4 * id).map(|key| (key, 0.5)).collect(),
            sorted: [("n".into(), Some(-1)), ("m".into(), None)].into(),
        },
    };
    (0..3).map(|id| (id.into(), order(id))).collect()
}
