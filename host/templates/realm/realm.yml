name: "PACKAGE_NAME"
description: Greets people, and converts money.
host: wasm
