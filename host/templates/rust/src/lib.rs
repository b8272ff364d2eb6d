use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;
use witling_sdk::fetch::Request;
use witling_sdk::{Result, bail, gateway, log, tool};

witling_sdk::export!(greet, convert, download);

#[derive(Deserialize, JsonSchema)]
struct Person {
    /// What to call them.
    name: String,
}

#[derive(Serialize, JsonSchema)]
struct Text {
    text: String,
}

/// Greets someone.
#[tool]
fn greet(person: Person) -> Result<Text> {
    if person.name.is_empty() {
        bail!("the name is empty");
    }
    let template = std::fs::read_to_string("/package/greeting.txt")?;
    let text = template.trim_end().replace("{name}", &person.name);
    Ok(Text { text })
}

#[derive(Deserialize, JsonSchema)]
struct Money {
    amount: f64,
    currency: String,
}

/// Converts money to euros.
// Try it with: --reply 'rates_get=0.9'
#[tool]
fn convert(money: Money) -> Result<f64> {
    let rate: f64 = gateway::call("rates_get", &json!({"currency": money.currency}))?;
    log::info(format_args!("the rate is {rate}"));
    Ok(money.amount * rate)
}

#[derive(Deserialize, JsonSchema)]
struct Page {
    url: String,
}

/// Gives the text at a URL.
// Try it with: --allow-host example.com
#[tool]
fn download(page: Page) -> Result<Text> {
    let text = Request::get(page.url).send()?.text()?;
    Ok(Text { text })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn money_is_converted_at_the_gateways_rate() {
        witling_sdk::testing::gateway(|_tool, _args| Ok(json!(0.5)));
        let (amount, currency) = (8.0, "USD".into());
        assert_eq!(convert(Money { amount, currency }), Ok(4.0));
    }
}
