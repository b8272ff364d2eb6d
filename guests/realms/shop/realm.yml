name: shop
description: Prices orders.
host: wasm
