//! What `emit` infers, and the places from which the derives can be used.

use std::io::{Read, Write};
use std::marker::PhantomData;

use mr_core::key::Compare;
use mr_core::{Emit, Writable};

use crate::support::write;
use crate::types::{OrderBean, Ranked};

/// Has the signature of a job's `emit`.
struct Out<K, V>(Vec<u8>, PhantomData<(K, V)>);

impl<K: Writable, V: Writable> Out<K, V> {
    fn new() -> Self {
        Out(Vec::new(), PhantomData)
    }

    fn emit(&mut self, key: impl Emit<K>, value: impl Emit<V>) {
        K::write(&key.cast(), &mut self.0).unwrap();
        V::write(&value.cast(), &mut self.0).unwrap();
    }
}

#[test]
fn the_first_call_infers_the_types() {
    let line = String::from("ab");
    let mut out = Out::new();
    out.emit(&line[..1], 1);
    out.emit(&line, 2);
    assert_eq!(out.0, b"\x01a\0\0\0\x01\x02ab\0\0\0\x02");

    let mut out = Out::<_, u8>::new();
    out.emit((line.as_bytes(), Some(&line)), 1);
    assert_eq!(out.0, b"\0\0\0\x02ab\x01\x02ab\x01");
}

#[test]
fn derived_types_are_emitted_with_any_lifetime() {
    let line = String::from("ab");
    let bean = OrderBean { pname: Some(&line), ..OrderBean::default() };
    let ranked = Ranked(&line[..], [&line[..]], vec![bean.clone()], line.as_bytes(), None);
    let expected =
        write::<(OrderBean, Ranked<&str, OrderBean, 1>)>(&(bean.clone(), ranked.clone()));
    let mut out = Out::new();
    out.0.reserve(100);
    let used = allocation_counter::measure(|| out.emit(bean, ranked));
    assert_eq!((out.0, used.count_total), (expected, 0));
}

#[test]
fn the_standard_write_and_read_are_not_shadowed() {
    let mut bytes = Vec::new();
    assert_eq!(bytes.write(b"ab").unwrap(), 2);
    assert_eq!((&bytes[..]).read(&mut [0; 9]).unwrap(), 2);
}

#[test]
fn a_derive_needs_nothing_in_scope() {
    #[no_implicit_prelude]
    mod bare {
        use ::mr_core as engine;

        macro_rules! declare {
            ($name:ident, $field:ident: $ty:ty) => {
                #[derive(engine::Writable, engine::SortKey, engine::Row)]
                #[mr(crate = engine, sort_by(desc($field), desc), group_by($field))]
                pub struct $name {
                    pub $field: $ty,
                    pub desc: u8,
                }
            };
        }
        declare!(Key, r#type: u8);
    }
    let [a, b] = [1, 2].map(|r#type| bare::Key { r#type, desc: 0 });
    assert!(bare::Key::compare(&a, &b).is_gt());
}
