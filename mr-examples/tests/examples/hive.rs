//! Hive directories with derived rows, and typed columns through the command.

use mr_core::input::{CsvInput, MemoryInput, RowInput};
use mr_core::output::{CsvOutput, NullOutput, TextOutput};
use mr_core::parquet::{ParquetInput, ParquetOutput};
use mr_core::table::{Column, Schema, TimeUnit, Type, Value};
use mr_core::{InputFormat, Job, OutputFormat, PartitionedOutput, Row, Writable};

use crate::support::Sandbox;

#[derive(Clone, Debug, PartialEq, Row, Writable)]
struct Sale {
    shop: Option<String>,
    id: u32,
    month: u8,
    note: String,
}

#[derive(Row, Writable)]
struct Rest {
    id: u32,
    note: String,
}

fn read(input: impl for<'a> InputFormat<Record<'a> = Sale>) -> Vec<Sale> {
    let sales = Job::new("read").map(input, |sale, out| out.emit(sale.id, sale));
    sales.sorted().collect().unwrap().into_iter().map(|(_, sale)| sale).collect()
}

#[test]
fn derived_rows_go_through_directories_in_each_format() {
    let shops = [None, Some("a=b/c"), Some("小米")];
    let sale = |id: u32| {
        let shop = shops[id as usize % 3].map(String::from);
        Sale { shop, id, month: (id % 12) as u8, note: format!("n{id}") }
    };
    let (sales, sandbox): (Vec<_>, _) = ((0..100).map(sale).collect(), Sandbox::new());
    fn write(
        sales: &[Sale],
        dir: &std::path::Path,
        format: impl OutputFormat<(), Rest> + Send + 'static,
    ) {
        let partitions = PartitionedOutput::new(["shop", "month"], format).unwrap();
        let job = Job::new("write").map::<_, (), (), _, _>(MemoryInput::new(sales), |sale, out| {
            let rest = Rest { id: sale.id, note: sale.note.clone() };
            out.emit_to_partition(&partitions, (&sale.shop, sale.month), (), rest);
        });
        job.run(dir, NullOutput).unwrap();
    }
    let [parquet, csv, text] = ["parquet", "csv", "text"].map(|name| sandbox.path(name));
    write(&sales, &parquet, ParquetOutput);
    write(&sales, &csv, CsvOutput.header(Rest::FIELDS));
    write(&sales, &text, TextOutput);
    assert!(
        sandbox.read("text/shop=a%3Db%2Fc/month=1/part-r-00000").starts_with("1\tn1\n13\tn13\n")
    );
    assert_eq!(read(ParquetInput::<Sale>::new(parquet)), sales);
    assert_eq!(read(CsvInput::<Sale>::new(csv)), sales);
    assert_eq!(read(RowInput::<Sale>::new(text)), sales);

    // What a file holds wins.
    sandbox.write("whole/month=9/a", "小米\t2\t2\tn2\n");
    assert_eq!(read(RowInput::<Sale>::new(sandbox.path("whole"))), [sale(2)]);
}

#[test]
fn typed_cells_print_as_text_that_joins_back_to_them() {
    let micros = |utc| Type::Timestamp { unit: TimeUnit::Micros, utc };
    let cases = [
        (
            Type::Decimal { precision: 9, scale: 3 },
            Value::Decimal { digits: -50, scale: 3 },
            "-0.050",
        ),
        (Type::Date, Value::Date(-719_162), "\"0001-01-01\""),
        (Type::Date, Value::Date(19_782), "\"2024-02-29\""),
        (
            micros(true),
            Value::Timestamp { nanos: -1000, utc: true },
            "\"1969-12-31T23:59:59.999999Z\"",
        ),
        (micros(false), Value::Timestamp { nanos: 0, utc: false }, "\"1970-01-01T00:00:00\""),
        (
            Type::Time { unit: TimeUnit::Millis, utc: false },
            Value::Time(61_500_000_000),
            "\"00:01:01.500\"",
        ),
        (Type::Uuid, Value::Uuid([0xa1; 16]), "\"a1a1a1a1-a1a1-a1a1-a1a1-a1a1a1a1a1a1\""),
        (Type::F32, Value::F32(0.1), "0.1"),
        (Type::F64, Value::F64(f64::NEG_INFINITY), "\"-Infinity\""),
        (Type::Bool, Value::Bool(true), "true"),
    ];
    for (ty, value, json) in cases {
        let (schema, sandbox) = (Schema::new(vec![Column::new("k", ty)]), Sandbox::new());
        let job = Job::new("write").map(MemoryInput::new(&[()]), |(), out| {
            let mut bytes = Vec::new();
            let mut row = schema.build_row(&mut bytes);
            row.push_value(value.clone())?;
            out.emit((), row.finish());
            Ok(())
        });
        job.run(sandbox.path("in"), ParquetOutput.table(&schema)).unwrap();
        assert_eq!(sandbox.stdout("cat in"), format!("{{\"k\":{json}}}\n"));
        sandbox.write("r.csv", format!("k,v\n{json},x\n"));
        assert_eq!(
            sandbox.result("join in --with r.csv --on k --how full"),
            format!("{{\"k\":{json},\"v\":\"x\"}}\n")
        );
    }
}
