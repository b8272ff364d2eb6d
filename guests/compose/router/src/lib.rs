//! Joins two packages into one. A name goes to the left one if that lists it, and
//! otherwise to the right one, which may be a module that lists nothing.

wit_bindgen::generate!({ world: "router", generate_all });

use witling::tool::types::{Answer, Failure, Tool};

struct Router;

export!(Router);

impl exports::witling::tool::dispatch::Guest for Router {
    fn call(tool: String, args: String) -> Result<Answer, Failure> {
        match left_catalog::tools()?
            .iter()
            .any(|listed| listed.name == tool)
        {
            true => left::call(&tool, &args),
            false => right::call(&tool, &args),
        }
    }
}

impl exports::witling::tool::catalog::Guest for Router {
    fn tools() -> Result<Vec<Tool>, Failure> {
        let (mut tools, mut others) = (left_catalog::tools()?, right_catalog::tools()?);
        others.retain(|other| tools.iter().all(|tool| tool.name != other.name));
        tools.append(&mut others);
        Ok(tools)
    }
}
