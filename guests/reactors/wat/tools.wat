;; A reactor written by hand. Like the other examples, it has five functions:
;;
;;   t.echo   answers with its arguments
;;   t.log    logs its arguments, and answers null
;;   t.relay  sends its arguments to the gateway, and answers with the reply
;;   t.fail   answers with an error
;;   t.trap   traps
(module
  (import "embabel" "call" (func $call (param i32 i32) (result i64)))
  (import "embabel" "log" (func $log (param i32 i32 i32)))

  (memory (export "memory") 1)

  ;; The names are eight bytes apart, so that each compares as one i64.
  (data (i32.const 0) "t.echo\00\00t.log\00\00\00t.relay\00t.fail\00\00t.trap")
  (data (i32.const 64) "{\"result\":null}")
  (data (i32.const 96) "{\"error\":\"failed on purpose\"}")
  (data (i32.const 128) "{\"error\":\"no such function\"}")

  (global $top (mut i32) (i32.const 256))

  ;; Nothing is ever freed, because the instance serves one call.
  (func $alloc (export "embabel_alloc") (param $len i32) (result i32)
    (local $ptr i32) (local $missing i32)
    (local.set $ptr (global.get $top))
    (global.set $top (i32.add (local.get $ptr) (local.get $len)))
    (local.set $missing
      (i32.sub
        (i32.add (i32.shr_u (global.get $top) (i32.const 16)) (i32.const 1))
        (memory.size)))
    (if (i32.gt_s (local.get $missing) (i32.const 0))
      (then (drop (memory.grow (local.get $missing)))))
    (local.get $ptr))

  (func $pack (param $ptr i32) (param $len i32) (result i64)
    (i64.or
      (i64.shl (i64.extend_i32_u (local.get $ptr)) (i64.const 32))
      (i64.extend_i32_u (local.get $len))))

  (func $echo (param $args i32) (param $len i32) (result i64)
    (local $out i32)
    (local.set $out (call $alloc (i32.add (local.get $len) (i32.const 11))))
    ;; The ten bytes of {"result": are at 64.
    (memory.copy (local.get $out) (i32.const 64) (i32.const 10))
    (memory.copy (i32.add (local.get $out) (i32.const 10)) (local.get $args) (local.get $len))
    (i32.store8 offset=10 (i32.add (local.get $out) (local.get $len)) (i32.const 125))
    (call $pack (local.get $out) (i32.add (local.get $len) (i32.const 11))))

  (func $trap_on_purpose
    unreachable)

  (func $dispatch (export "embabel_dispatch")
    (param $function i32) (param $function_len i32) (param $args i32) (param $len i32)
    (result i64)
    (local $name i64)
    (if (i32.le_u (local.get $function_len) (i32.const 8))
      (then (memory.copy (i32.const 48) (local.get $function) (local.get $function_len))))
    (local.set $name (i64.load (i32.const 48)))

    (if (i64.eq (local.get $name) (i64.load (i32.const 0)))
      (then (return (call $echo (local.get $args) (local.get $len)))))
    (if (i64.eq (local.get $name) (i64.load (i32.const 8)))
      (then
        (call $log (i32.const 1) (local.get $args) (local.get $len))
        (return (call $pack (i32.const 64) (i32.const 15)))))
    (if (i64.eq (local.get $name) (i64.load (i32.const 16)))
      (then (return (call $call (local.get $args) (local.get $len)))))
    (if (i64.eq (local.get $name) (i64.load (i32.const 24)))
      (then (return (call $pack (i32.const 96) (i32.const 29)))))
    (if (i64.eq (local.get $name) (i64.load (i32.const 32)))
      (then (call $trap_on_purpose)))
    (call $pack (i32.const 128) (i32.const 28))))
