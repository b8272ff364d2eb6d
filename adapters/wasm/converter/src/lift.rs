//! From a WIT value to JSON.

use std::fmt::Write;

use serde::Serialize;
use serde_json::value::RawValue;

use crate::Misfit;
use crate::arena::Address;
use crate::layout::{Form, Types, tag_size};
use witling_protocol::plan::{Id, Type};

type Place = (Address, Form);
type Result<T = ()> = std::result::Result<T, Misfit>;

pub fn json(types: &Types<'_>, id: Id, place: Place) -> Result<String> {
    let mut writer = Writer {
        types,
        text: String::new(),
    };
    writer.value(id, place)?;
    Ok(writer.text)
}

struct Writer<'a> {
    types: &'a Types<'a>,
    text: String,
}

impl Writer<'_> {
    fn value(&mut self, id: Id, place @ (at, form): Place) -> Result {
        let types = self.types;
        let payload = (at.plus(types.payload(id, form)), form);
        match &types.all[id] {
            Type::Bool => self.scalar(at.read(1) != 0),
            Type::Integer {
                bytes,
                signed: false,
            } => self.scalar(at.read(*bytes)),
            Type::Integer {
                bytes,
                signed: true,
            } => {
                let unused = 64 - 8 * bytes;
                self.scalar((at.read(*bytes) << unused).cast_signed() >> unused);
            }
            Type::Float { bytes: 4 } => self.float(f32::from_bits(at.read(4) as u32))?,
            Type::Float { .. } => self.float(f64::from_bits(at.read(8)))?,
            Type::String => self.scalar(at.read_text(form.stride())),
            Type::Json => {
                let json = serde_json::from_str::<&RawValue>(at.read_text(form.stride()));
                self.text += json
                    .map_err(|error| Misfit::new(format!("this is not JSON: {error}")))?
                    .get();
            }
            Type::Enum(values) => self.text += &values[at.read(tag_size(values.len())) as usize],
            Type::Nullable(_) | Type::Optional(_) if at.read(1) == 0 => self.text += "null",
            Type::Nullable(inner) | Type::Optional(inner) => self.value(*inner, payload)?,
            Type::List(item) => self.array(
                self.items(*item, place)
                    .map(|at| (*item, (at, Form::Memory))),
            )?,
            Type::Tuple(items) => {
                let offsets = types.offsets(items.iter().copied(), form);
                self.array(
                    items
                        .iter()
                        .zip(offsets)
                        .map(|(id, offset)| (*id, (at.plus(offset), form))),
                )?;
            }
            Type::Map(entry) => self.object(|writer| {
                // A key takes 8 bytes, which suits any value's alignment.
                let value = types.all[*entry].parts()[1];
                let mut entries = writer.items(*entry, place);
                entries.try_for_each(|at| {
                    writer.member(at.read_text(4), value, (at.plus(8), Form::Memory))
                })
            })?,
            Type::Record(_) => self.object(|writer| writer.fields(id, place))?,
            Type::Union { tag, cases } => {
                match (tag, &cases[at.read(tag_size(cases.len())) as usize]) {
                    (None, (name, None)) => self.scalar(name),
                    (None, (name, Some(inner))) => {
                        self.object(|writer| writer.member(name, *inner, payload))?
                    }
                    (Some(tag), (name, record)) => self.object(|writer| {
                        writer.key(tag);
                        writer.scalar(name);
                        record.map_or(Ok(()), |record| writer.fields(record, payload))
                    })?,
                }
            }
        }
        Ok(())
    }

    fn items(&self, item: Id, (at, form): Place) -> impl Iterator<Item = Address> + use<> {
        let ((start, len), (size, _)) =
            (at.read_list(form.stride()), self.types.size_and_align(item));
        (0..len).map(move |index| start.plus(index * size))
    }

    fn array(&mut self, items: impl Iterator<Item = (Id, Place)>) -> Result {
        self.text += "[";
        for (index, (id, place)) in items.enumerate() {
            self.text += if index == 0 { "" } else { "," };
            self.value(id, place)
                .map_err(|misfit| misfit.under(index))?;
        }
        self.text += "]";
        Ok(())
    }

    fn object(&mut self, members: impl FnOnce(&mut Self) -> Result) -> Result {
        self.text += "{";
        members(self)?;
        self.text += "}";
        Ok(())
    }

    fn fields(&mut self, record: Id, (at, form): Place) -> Result {
        let types = self.types;
        let Type::Record(fields) = &types.all[record] else {
            unreachable!("only a record has fields");
        };
        for ((key, id), offset) in fields
            .iter()
            .zip(types.offsets(fields.iter().map(|field| field.1), form))
        {
            let is_absent =
                matches!(types.all[*id], Type::Optional(_)) && at.plus(offset).read(1) == 0;
            if !is_absent {
                self.member(key, *id, (at.plus(offset), form))?;
            }
        }
        Ok(())
    }

    fn member(&mut self, key: &str, id: Id, place: Place) -> Result {
        self.key(key);
        self.value(id, place).map_err(|misfit| misfit.under(key))
    }

    fn key(&mut self, key: &str) {
        // No value ends with this.
        self.text += if self.text.ends_with('{') { "" } else { "," };
        self.scalar(key);
        self.text += ":";
    }

    fn float(&mut self, number: impl Into<f64> + Serialize + Copy) -> Result {
        if !number.into().is_finite() {
            return Err(Misfit::new("JSON has only finite numbers"));
        }
        self.scalar(number);
        Ok(())
    }

    fn scalar(&mut self, value: impl Serialize) {
        _ = self
            .text
            .write_str(&serde_json::to_string(&value).expect("a scalar serialises"));
    }
}
