//! JSON that notices being looked at, and so can end a validation that goes on too long, goes
//! too deep, or collects too many errors. jsonschema has no way to be stopped.
//!
//! Once a limit is passed, the value goes blank: its arrays and objects yield nothing more, and
//! its strings are empty. The validator then has only to finish the subschemas that it has
//! begun, which `survey` bounds, and its verdict is thrown away. Unwinding out of the validator
//! would be quicker, but would kill a program that is built with `panic = "abort"`.

use std::borrow::Cow;
use std::cell::Cell;
use std::iter::MapWhile;
use std::time::{Duration, Instant};
use std::{ptr, slice};

use jsonschema::JsonType;
use jsonschema::json::{Array, Json, Node, NodeIdentity, Object, SerdeJson};
use jsonschema_value::LazyInstance;
use serde_json::{Number, Value};

/// Looks, or bytes of strings, between readings of the clock.
const PERIOD: usize = 1024;
const MAX_STACK: usize = 768 << 10;

thread_local! {
    static LIMITS: Cell<Option<Limits>> = const { Cell::new(None) };
    static LOOKS: Cell<usize> = const { Cell::new(0) };
    static ERRORS_LEFT: Cell<usize> = const { Cell::new(0) };
    static STOPPED: Cell<Option<Stopped>> = const { Cell::new(None) };
}

#[derive(Clone, Copy)]
struct Limits {
    deadline: Instant,
    /// Where the stack was at the start.
    stack: usize,
    /// The longest string that may be read, since matching one cannot be stopped.
    string: usize,
}

/// Why a validation was ended.
#[derive(Clone, Copy)]
pub(super) enum Stopped {
    /// It passed a limit before it had a verdict.
    Exhausted,
    /// The value does not fit, and a union was collecting every reason.
    ManyErrors,
}

/// Runs a validation that may take `allowed`, read strings of up to `string` bytes, and make up
/// to `errors` errors.
pub(super) fn within<T>(
    allowed: Duration,
    string: usize,
    errors: usize,
    work: impl FnOnce() -> T,
) -> Result<T, Stopped> {
    ERRORS_LEFT.set(errors);
    STOPPED.set(None);
    LIMITS.set(Some(Limits {
        deadline: Instant::now() + allowed,
        stack: stack_position(),
        string,
    }));
    let result = work();
    LIMITS.set(None);
    STOPPED.take().map_or(Ok(result), Err)
}

/// Whether the validation has passed a limit, so that its result will be thrown away.
pub(super) fn is_stopped() -> bool {
    STOPPED.get().is_some()
}

fn stop(why: Stopped) {
    STOPPED.set(STOPPED.get().or(Some(why)));
}

fn stack_position() -> usize {
    let local = 0_u8;
    ptr::from_ref(std::hint::black_box(&local)).addr()
}

/// Counts `looks` against the limits, and says whether the validator may have them.
fn charge(looks: usize) -> bool {
    let Some(Limits {
        deadline,
        stack,
        string,
    }) = LIMITS.get()
    else {
        return true;
    };
    let is_too_long = looks > string;
    let looks = LOOKS.get() + looks;
    LOOKS.set(looks % PERIOD);
    if (looks >= PERIOD && Instant::now() > deadline)
        || is_too_long
        || stack.abs_diff(stack_position()) > MAX_STACK
    {
        stop(Stopped::Exhausted);
    }
    !is_stopped()
}

pub(super) struct Metered;

#[derive(Clone, Copy)]
pub(super) struct Watched<'a, T: ?Sized = Value>(pub(super) &'a T);

type Members = serde_json::Map<String, Value>;

impl<'a, T: ?Sized> Watched<'a, T> {
    /// A value keeps its type even after a stop, since the validator may have asked already.
    fn look(&self) -> &'a T {
        charge(1);
        self.0
    }
}

fn watch(value: &Value) -> Option<Watched<'_>> {
    charge(1).then_some(Watched(value))
}

impl Json for Metered {
    type Node<'a> = Watched<'a>;
    type PreparedKey = String;
    type StringBuffer = ();

    fn prepare_key(key: &str) -> String {
        key.into()
    }

    fn with_string_node<T>((): &mut (), string: &str, f: impl FnOnce(Watched<'_>) -> T) -> T {
        f(Watched(&if charge(1) { string } else { "" }.into()))
    }
}

impl<'a> Node<'a, Metered> for Watched<'a> {
    type Object = Watched<'a, Members>;
    type Array = Watched<'a, [Value]>;
    type Number = &'a Number;

    fn as_object(&self) -> Option<Self::Object> {
        self.look().as_object().map(Watched)
    }

    fn as_array(&self) -> Option<Self::Array> {
        self.look().as_array().map(|items| Watched(&**items))
    }

    fn as_string(&self) -> Option<Cow<'a, str>> {
        let string = self.look().as_str()?;
        Some(if charge(string.len()) { string } else { "" }.into())
    }

    fn string_length(&self) -> Option<u64> {
        let string = self.look().as_str()?;
        let string = if charge(string.len().min(PERIOD)) {
            string
        } else {
            ""
        };
        Some(string.chars().count() as u64)
    }

    fn as_number(&self) -> Option<&'a Number> {
        self.look().as_number()
    }

    fn as_boolean(&self) -> Option<bool> {
        self.look().as_bool()
    }

    fn is_null(&self) -> bool {
        self.look().is_null()
    }

    fn json_type(&self) -> JsonType {
        Node::<SerdeJson>::json_type(&self.look())
    }

    fn to_value(&self) -> Cow<'a, Value> {
        // What is done with all of it goes unseen.
        let looks = if self.0.is_array() || self.0.is_object() {
            PERIOD
        } else {
            1
        };
        Cow::Borrowed(if charge(looks) { self.0 } else { &Value::Null })
    }

    /// Each error asks for this.
    fn lazy_value(&self) -> LazyInstance<'a> {
        match ERRORS_LEFT.get().checked_sub(1) {
            Some(left) => ERRORS_LEFT.set(left),
            None => stop(Stopped::ManyErrors),
        }
        LazyInstance::Ready(self.to_value())
    }

    fn identity(&self) -> Option<NodeIdentity> {
        Node::<SerdeJson>::identity(&self.look())
    }
}

impl<'a> Object<'a, Metered> for Watched<'a, Members> {
    type Node = Watched<'a>;
    type MemberName = &'a str;
    type MembersIter = MapWhile<
        serde_json::map::Iter<'a>,
        fn((&'a String, &'a Value)) -> Option<(&'a str, Watched<'a>)>,
    >;

    fn len(&self) -> usize {
        self.0.len()
    }

    fn get(&self, key: &String) -> Option<Watched<'a>> {
        watch(self.look().get(key)?)
    }

    fn members(&self) -> Self::MembersIter {
        self.0.iter().map_while(|(key, value)| {
            charge(key.len());
            Some((key, watch(value)?))
        })
    }
}

impl<'a> Array<'a, Metered> for Watched<'a, [Value]> {
    type Node = Watched<'a>;
    type ElementsIter = MapWhile<slice::Iter<'a, Value>, fn(&'a Value) -> Option<Watched<'a>>>;

    fn len(&self) -> usize {
        self.0.len()
    }

    fn elements(&self) -> Self::ElementsIter {
        self.0.iter().map_while(watch)
    }
}
