//! The functions that the host calls.

use witling_protocol::{Size, json};

use crate::host::exports::witling::tool::{catalog, dispatch};
use crate::host::{self, Answer, Failure, Tool};
use crate::{abi, guest, reset};

struct Bridge;

host::export!(Bridge);

impl dispatch::Guest for Bridge {
    fn call(tool: String, args: String) -> Result<Answer, Failure> {
        let args = if guest::is_hosted() {
            args
        } else {
            json::arguments(&args, guest::payload_limit())
                .map_err(Failure::Refused)?
                .into()
        };
        reset::start_afresh()?;
        abi::call(&tool, args)
    }
}

impl catalog::Guest for Bridge {
    fn tools() -> Result<Vec<Tool>, Failure> {
        abi::tools()
    }
}

/// Does what the running export would have done when the guest had stopped.
#[unsafe(no_mangle)]
extern "C" fn end_call() {
    host::end(&abi::after_halt(guest::take_halt()));
}

/// The host calls this before `call`, and only if the limit is not the default. An import
/// for asking would cost every instance more than this costs those few.
#[unsafe(export_name = "witling:internal/limits#set-payload")]
extern "C" fn set_payload(bytes: usize) {
    guest::set_payload_limit(Size::new(bytes));
}
