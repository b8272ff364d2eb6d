//! Calls two legacy modules through the WIT that `witling wit` prints for them.

use local::notes::tools as notes;
use local::shop::orders::{self, Delivery, DeliveryCourier, Line, Order};

wit_bindgen::generate!({ generate_all });

struct Checkout;

export!(Checkout);

impl Guest for Checkout {
    fn buy(sku: String, quantity: u32) -> Result<String, String> {
        let order = Order {
            lines: vec![Line { sku, quantity }],
            delivery: Delivery::Courier(DeliveryCourier { distance_km: 4 }),
            currency: None,
            metadata: Some(r#"{"via": "checkout"}"#.into()),
        };
        let price = orders::quote(&order).map_err(|failure| failure.to_string())?;
        let note = notes::SaveInput {
            name: "receipt".into(),
            text: format!("{} cents, {:?}", price.total_cents, price.currency),
        };
        let read =
            notes::save(&note).and_then(|file| notes::read(&notes::ReadInput { path: file.path }));
        Ok(read.map_err(|failure| failure.to_string())?.text)
    }
}
