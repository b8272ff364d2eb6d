//! Converts between WIT values and JSON, around a call of `dispatch`.
//!
//! No compiler runs when a package is adapted, so this reads and writes the canonical
//! ABI by a [`Plan`] of the types. The adapter appends the plans as data, and for each
//! tool a stub that spills its parameters and calls [`invoke`].

mod arena;
mod layout;
mod lift;
mod lower;

use std::slice;

use arena::Address;
use layout::{Form, Types};
use witling::tool::dispatch;
use witling::tool::types::Failure;
use witling_protocol::plan::Plan;

wit_bindgen::generate!({
    path: ["../../wit", "../../internal.wit"],
    world: "witling:internal/converter",
    generate_all,
});

/// The cases of each generated interface's `failure`.
const ERROR: usize = 0;
const REFUSED: usize = 1;
const CRASH: usize = 2;

/// Room for the most parameters that are passed flat.
#[unsafe(no_mangle)]
extern "C" fn spill_area() -> Address {
    Address::allocate(16 * 8, 8)
}

/// Gives the address of the function's result.
///
/// # Safety
///
/// `plan` has `len` bytes, and `input` holds a value of that plan's input type.
#[unsafe(no_mangle)]
unsafe extern "C" fn invoke(plan: *const u8, len: usize, input: Address, is_flat: bool) -> Address {
    // SAFETY: the caller says so.
    let plan = unsafe { slice::from_raw_parts(plan, len) };
    let plan: Plan = serde_json::from_slice(plan).expect("the adapter wrote it");
    let types = Types::new(&plan.types);

    let (size, align) = plan
        .output
        .map_or((0, 1), |output| types.size_and_align(output));
    // A `result` whose `failure` has a case and a string.
    let offset = align.max(4);
    let result = Address::allocate(offset + size.max(12), offset);
    let form = if is_flat { Form::Flat } else { Form::Memory };
    match call(&plan, &types, (input, form), result.plus(offset)) {
        Ok(()) => result.write(1, 0),
        Err((case, message)) => {
            result.write(1, 1);
            result.plus(offset).write(1, case as u64);
            result.plus(offset + 4).write_text(message);
        }
    }
    result
}

fn call(
    plan: &Plan,
    types: &Types<'_>,
    input: (Address, Form),
    output: Address,
) -> Result<(), (usize, String)> {
    let args = match plan.input {
        Some(type_) => {
            lift::json(types, type_, input).map_err(|misfit| (REFUSED, format!("input{misfit}")))?
        }
        None => "{}".into(),
    };
    let answer = dispatch::call(&plan.tool, &args).map_err(|failure| match failure {
        Failure::Error(message) => (ERROR, message),
        Failure::Refused(message) => (REFUSED, message),
        Failure::Crash(crash) => (CRASH, crash.message),
    })?;
    let Some(type_) = plan.output else {
        return Ok(());
    };
    lower::value(types, type_, &answer.value, output).map_err(|misfit| {
        (
            CRASH,
            format!("the answer does not fit its schema: value{misfit}"),
        )
    })
}

/// Where a value is wrong, and how.
struct Misfit {
    path: String,
    problem: String,
}

impl Misfit {
    fn new(problem: impl Into<String>) -> Self {
        Misfit {
            path: String::new(),
            problem: problem.into(),
        }
    }

    /// Puts a step before its JSON Pointer.
    fn under(mut self, step: impl ToString) -> Self {
        let step = step.to_string().replace('~', "~0").replace('/', "~1");
        self.path = format!("/{step}{}", self.path);
        self
    }
}

impl std::fmt::Display for Misfit {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}: {}", self.path, self.problem)
    }
}
