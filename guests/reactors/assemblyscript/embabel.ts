// The host's functions. Their import module is this file's name.

export declare function call(ptr: usize, len: i32): u64;
export declare function log(level: i32, ptr: usize, len: i32): void;
