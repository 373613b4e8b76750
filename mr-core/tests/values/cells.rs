//! The order of untyped cells.

use std::cmp::Reverse;

use mr_core::SortKey;
use mr_core::key::UntypedCell;

use crate::support::Encoded;

type Cell = UntypedCell<'static>;

/// In order, with `|` between them. The first is empty.
const CELLS: &str = "|-1e400|-10|-9.5|-.5|-1e-400|+0|-0|0|0.0|00|1e-400|.5|0.50|1|+7|007|7|7.|70E-1|9|10\
    |12345678|12345678.1|9007199254740992|9007199254740993|1e22|1e400\
    |0001-01-01T00:00:00Z|1969-12-31T23:59:59.9Z|2016-12-31T23:59:59.9999999Z|2016-12-31T23:59:60Z\
    |2016-12-31T23:59:60.5Z|2017-01-01T00:00:00Z|2026-03-01T10:00:00+08:00|2026-03-01 09:00:00Z\
    |2026-03-01T04:00:00-05:00|2026-03-01T09:00:00.000Z|2026-03-01T09:00:00Z\
    |2026-03-01T09:00:00.0000000001Z|2026-03-01T09:00:00.00000000012Z|2026-03-01T08:00:00.25-01:00\
    |2026-03-01t09:00:00.5z\
    |\0| 1|+|+-1|-|.|0ex|0x10|1 kg|1,5|1.2.3|1e|1e9999999999999999999|2026-02-30T00:00:00Z|2026-03-01\
    |2026-03-01T09:00:00|NaN|a|inf|米";

#[test]
fn cells_sort_as_empty_then_numbers_then_times_then_text() {
    let cells: Vec<_> = CELLS.split('|').map(|text| (text, UntypedCell(text.as_bytes()))).collect();
    for (at, (text, cell)) in cells.iter().enumerate() {
        let mut key = Encoded::new::<Cell>(cell);
        for (later_text, later) in &cells[at + 1..] {
            let later_key = Encoded::new::<Cell>(later).sorted;
            assert!(cell < later && key.sorted < later_key, "{text:?} {later_text:?}");
            assert!(!later_key.starts_with(&key.sorted), "{text:?} {later_text:?}");
        }
        assert_eq!(key.decode::<Cell>().unwrap(), *cell);
        let mut pair = Encoded::new::<(Reverse<Cell>, u8)>(&(Reverse(*cell), 1));
        assert_eq!(Cell::sorted_len(&pair.sorted, true), key.sorted.len());
        assert_eq!(pair.decode::<(Reverse<Cell>, u8)>().unwrap(), (Reverse(*cell), 1));
    }
}
