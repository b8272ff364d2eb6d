//! Finds the bridge's functions that can ever run beside one guest.

use wasmparser::{ElementItems, ExternalKind, Operator, Result};

use super::link::{self, Glue, Links, Provider};
use crate::module::Module;

/// Whether each of the bridge's functions, imports included, is reachable.
pub(super) fn reachable(bridge: &Module<'_>, links: &Links) -> Result<Vec<bool>> {
    let exports = link::host_exports(bridge).filter(|export| export.kind == ExternalKind::Func);
    let mut pending: Vec<u32> = exports.map(|export| export.index).collect();
    pending.extend(&links.targets);
    for element in &bridge.elements {
        if let ElementItems::Functions(functions) = element.items.clone() {
            for function in functions {
                pending.push(function?);
            }
        }
    }

    let mut reached = vec![false; bridge.functions.len()];
    while let Some(function) = pending.pop() {
        if std::mem::replace(&mut reached[function as usize], true) {
            continue;
        }
        if let Some(Provider::Glue(Glue::CallBack(target))) = links.providers.get(function as usize)
        {
            pending.extend(target);
        }
        let Some(body) = bridge.body(function) else {
            continue;
        };
        for operator in body.get_operators_reader()? {
            if let Operator::Call { function_index }
            | Operator::ReturnCall { function_index }
            | Operator::RefFunc { function_index } = operator?
            {
                pending.push(function_index);
            }
        }
    }
    Ok(reached)
}
