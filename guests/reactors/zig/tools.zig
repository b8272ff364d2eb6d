//! A reactor in Zig, for wasm32-freestanding.

const std = @import("std");

extern "embabel" fn call(ptr: [*]const u8, len: usize) u64;
extern "embabel" fn log(level: u32, ptr: [*]const u8, len: usize) void;

const info: u32 = 1;
const allocator = std.heap.wasm_allocator;

/// Nothing is ever freed, because the instance serves one call.
export fn embabel_alloc(len: usize) [*]u8 {
    // An empty slice would point outside the memory.
    const buffer = allocator.alloc(u8, @max(len, 1)) catch @trap();
    return buffer.ptr;
}

export fn embabel_dispatch(name: [*]const u8, name_len: usize, args: [*]const u8, len: usize) u64 {
    const Function = enum { @"t.echo", @"t.log", @"t.relay", @"t.fail", @"t.trap" };
    const function = std.meta.stringToEnum(Function, name[0..name_len]) orelse
        return pack("{\"error\":\"no such function\"}");
    switch (function) {
        .@"t.echo" => {
            const pieces = [_][]const u8{ "{\"result\":", args[0..len], "}" };
            return pack(std.mem.concat(allocator, u8, &pieces) catch @trap());
        },
        .@"t.log" => {
            log(info, args, len);
            return pack("{\"result\":null}");
        },
        // The reply is an envelope, already packed.
        .@"t.relay" => return call(args, len),
        .@"t.fail" => return pack("{\"error\":\"failed on purpose\"}"),
        .@"t.trap" => @trap(),
    }
}

fn pack(response: []const u8) u64 {
    return @as(u64, @intFromPtr(response.ptr)) << 32 | response.len;
}
