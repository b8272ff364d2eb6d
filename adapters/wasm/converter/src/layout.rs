//! Where the canonical ABI puts each part of a value.

use witling_protocol::plan::{Id, Type};

#[derive(Clone, Copy)]
pub enum Form {
    Memory,
    /// Core values, each widened to 8 bytes. They are little-endian, so a narrower
    /// read of one is the conversion that a variant's joined payload needs.
    Flat,
}

impl Form {
    /// From a list's start to its length.
    pub fn stride(self) -> usize {
        match self {
            Form::Memory => 4,
            Form::Flat => 8,
        }
    }
}

#[derive(Clone, Copy)]
struct Layout {
    size: usize,
    align: usize,
}

pub struct Types<'a> {
    pub all: &'a [Type],
    /// For each type, in each `Form`.
    layouts: Vec<[Layout; 2]>,
}

impl<'a> Types<'a> {
    pub fn new(all: &'a [Type]) -> Self {
        let mut types = Types {
            all,
            layouts: Vec::with_capacity(all.len()),
        };
        for type_ in all {
            let layouts = [Form::Memory, Form::Flat].map(|form| types.measure(type_, form));
            types.layouts.push(layouts);
        }
        types
    }

    pub fn size_and_align(&self, id: Id) -> (usize, usize) {
        let Layout { size, align } = self.layout(id, Form::Memory);
        (size, align)
    }

    /// The offset of each member of a record or tuple.
    pub fn offsets(
        &self,
        members: impl Iterator<Item = Id>,
        form: Form,
    ) -> impl Iterator<Item = usize> {
        members.scan(0_usize, move |end, id| {
            let Layout { size, align } = self.layout(id, form);
            let offset = end.next_multiple_of(align);
            *end = offset + size;
            Some(offset)
        })
    }

    /// The offset of the payload of a variant or option.
    pub fn payload(&self, id: Id, form: Form) -> usize {
        // The tag comes first, and is no larger than the alignment of the whole.
        self.layout(id, form).align
    }

    fn layout(&self, id: Id, form: Form) -> Layout {
        self.layouts[id][form as usize]
    }

    fn measure(&self, type_: &Type, form: Form) -> Layout {
        let scalar = |size| match form {
            Form::Memory => Layout { size, align: size },
            Form::Flat => Layout { size: 8, align: 8 },
        };
        let layouts = || type_.parts().into_iter().map(|id| self.layout(id, form));
        let align = |least| layouts().map(|part| part.align).fold(least, usize::max);
        let tagged = |cases| {
            let align = align(scalar(tag_size(cases)).align);
            let payload = layouts().map(|part| part.size).max().unwrap_or(0);
            Layout {
                size: (align + payload).next_multiple_of(align),
                align,
            }
        };
        match type_ {
            Type::Bool => scalar(1),
            Type::Integer { bytes, .. } | Type::Float { bytes } => scalar(*bytes),
            Type::String | Type::Json | Type::List(_) | Type::Map(_) => Layout {
                size: 2 * form.stride(),
                align: form.stride(),
            },
            Type::Nullable(_) | Type::Optional(_) => tagged(2),
            Type::Enum(values) => tagged(values.len()),
            Type::Union { cases, .. } => tagged(cases.len()),
            Type::Tuple(_) | Type::Record(_) => {
                let end = layouts().fold(0_usize, |end, part| {
                    end.next_multiple_of(part.align) + part.size
                });
                Layout {
                    size: end.next_multiple_of(align(1)),
                    align: align(1),
                }
            }
        }
    }
}

pub fn tag_size(cases: usize) -> usize {
    match cases {
        ..=0x100 => 1,
        0x101..=0x1_0000 => 2,
        _ => 4,
    }
}
