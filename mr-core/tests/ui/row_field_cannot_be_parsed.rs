use mr_core::Row;

#[derive(Row)]
struct Order {
    size: (u32, u32),
}

fn main() {
    mr_core::input::RowInput::<Order>::new("orders");
}
