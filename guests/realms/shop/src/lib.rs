//! A realm's `dist/handlers.wasm`: a reactor that knows JSON, and nothing of WIT.

use serde_json::{Value, json};

fn quote(order: &Value) -> Result<Value, String> {
    let mut cents = order["delivery"]["distanceKm"]
        .as_u64()
        .map_or(0, |km| 50 * km);
    for line in order["lines"].as_array().into_iter().flatten() {
        let price = match line["sku"].as_str() {
            Some("tea") => 450,
            Some("pot") => 2900,
            _ => return Err(format!("there is no product {}", line["sku"])),
        };
        cents += price * line["quantity"].as_u64().unwrap_or(0);
    }
    Ok(json!({"totalCents": cents, "currency": order["currency"].as_str().unwrap_or("EUR")}))
}

/// Nothing is ever freed, because the instance serves one call.
#[unsafe(no_mangle)]
pub extern "C" fn embabel_alloc(len: usize) -> *mut u8 {
    vec![0; len].leak().as_mut_ptr()
}

/// # Safety
///
/// `args` and `len` must describe a buffer from `embabel_alloc`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn embabel_dispatch(
    _: *const u8,
    _: usize,
    args: *const u8,
    len: usize,
) -> u64 {
    // SAFETY: the caller vouches for the buffer.
    let args = unsafe { std::slice::from_raw_parts(args, len) };
    let envelope = match quote(&serde_json::from_slice(args).unwrap_or_default()) {
        Ok(result) => json!({"result": result}),
        Err(error) => json!({"error": error}),
    };
    let response = envelope.to_string().leak();
    (response.as_ptr() as u64) << 32 | response.len() as u64
}
