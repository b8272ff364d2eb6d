//! The error numbers that we give.

#[derive(Clone, Copy)]
pub enum Errno {
    Badf = 8,
    Inval = 28,
    Io = 29,
    Nosys = 52,
    Notdir = 54,
    Notsock = 57,
    Notsup = 58,
    Spipe = 70,
}
