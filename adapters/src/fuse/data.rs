//! The guest's data segments, with neighbours joined.
//!
//! Go's linker splits data at every run of zeros, up to the 100,000 segments that
//! a module may have, which would leave none for the bridge.

use std::borrow::Cow;

use wasm_encoder::DataSection;
use wasmparser::{ConstExpr, DataKind, Operator};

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
    let mut segments: Vec<Segment<'a>> = Vec::new();
    // Where the last segment ends, for as long as all have been in order in one
    // memory. Only then is a gap known to hold zeros.
    let mut end = (!guest.has_data_count).then_some(0);
    for data in &guest.data {
        let start = match &data.kind {
            DataKind::Active {
                memory_index: 0,
                offset_expr,
            } => constant(offset_expr)?,
            _ => None,
        };
        let gap = start
            .zip(end)
            .and_then(|(start, end)| start.checked_sub(end));
        end = gap.and(start).map(|start| start + data.data.len() as u64);

        match (gap, segments.last_mut()) {
            (Some(gap @ ..=MAX_GAP), Some(last)) => {
                let bytes = last.bytes.to_mut();
                bytes.resize(bytes.len() + gap as usize, 0);
                bytes.extend(data.data);
            }
            _ => segments.push(Segment {
                kind: data.kind.clone(),
                bytes: data.data.into(),
            }),
        }
    }
    Ok(segments)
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
