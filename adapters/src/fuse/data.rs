//! The guest's data segments, with neighbours joined.
//!
//! Go's linker splits data at every run of zeros, up to the 100,000 segments that
//! a module may have, which would leave none for the bridge. In a snapshot each also
//! costs every instance some nanoseconds.

use std::borrow::Cow;

use wasm_encoder::DataSection;
use wasmparser::{ConstExpr, Data, DataKind, Operator};

use super::Result;
use super::layout::Indices;
use crate::module::Module;

/// The longest run of zeros that is written out to join two segments.
const MAX_GAP: u64 = 128;

pub(super) struct Segment<'a> {
    pub(super) kind: DataKind<'a>,
    pub(super) bytes: Cow<'a, [u8]>,
}

pub(super) fn segments<'a>(guest: &Module<'a>) -> Result<Vec<Segment<'a>>> {
    let segment = |data: &Data<'a>| Segment {
        kind: data.kind.clone(),
        bytes: data.data.into(),
    };
    let Some(placed) = in_order(guest)? else {
        return Ok(guest.data.iter().map(segment).collect());
    };
    let (mut segments, mut end) = (Vec::<Segment<'a>>::new(), 0);
    for (start, data) in placed {
        match (start - end, segments.last_mut()) {
            (gap @ ..=MAX_GAP, Some(last)) => {
                let bytes = last.bytes.to_mut();
                bytes.resize(bytes.len() + gap as usize, 0);
                bytes.extend(data.data);
            }
            _ => segments.push(segment(data)),
        }
        end = start + data.data.len() as u64;
    }
    Ok(segments)
}

/// The segments by their starts, if no instruction names one and all have their own
/// fixed places in one memory. Only then is a gap known to hold zeros.
fn in_order<'m, 'a>(guest: &'m Module<'a>) -> Result<Option<Vec<(u64, &'m Data<'a>)>>> {
    let mut placed = Vec::new();
    for data in &guest.data {
        let DataKind::Active {
            memory_index: 0,
            offset_expr,
        } = &data.kind
        else {
            return Ok(None);
        };
        let Some(start) = constant(offset_expr)? else {
            return Ok(None);
        };
        placed.push((start, data));
    }
    placed.sort_by_key(|(start, _)| *start);
    let are_apart = placed
        .array_windows()
        .all(|[(start, data), (next, _)]| start + data.data.len() as u64 <= *next);
    Ok((are_apart && !guest.has_data_count).then_some(placed))
}

fn constant(expr: &ConstExpr<'_>) -> Result<Option<u64>> {
    let mut reader = expr.get_operators_reader();
    Ok(match reader.read()? {
        Operator::I32Const { value } if reader.is_end_then_eof() => {
            Some(value.cast_unsigned().into())
        }
        _ => None,
    })
}

impl Segment<'_> {
    pub(super) fn add_to(&self, section: &mut DataSection, indices: &mut impl Indices) -> Result {
        let bytes = self.bytes.iter().copied();
        match self.kind.clone() {
            DataKind::Passive => section.passive(bytes),
            DataKind::Active {
                memory_index,
                offset_expr,
            } => section.active(memory_index, &indices.const_expr(offset_expr)?, bytes),
        };
        Ok(())
    }
}
