;; The extension module `_warren_memory`, which does what `ctypes` would at build time. It is WebAssembly text so that
;; building an agent needs no C compiler.
;;
;;     memory              a writable memoryview of the address space, from address 8
;;     find_symbol(path)   the address of `__dso_handle`, the start of the data of the extension module at `path`
(module
  (@dylink.0 (mem-info (memory 160 2) (table 1 0)) (needed "libpython3.15.so" "libc.so"))
  (import "env" "memory" (memory 0))
  (import "env" "__indirect_function_table" (table 0 funcref))
  (import "env" "__memory_base" (global $data i32))
  (import "env" "__table_base" (global $table i32))
  (import "env" "dlopen" (func $dlopen (param i32 i32) (result i32)))
  (import "env" "dlsym" (func $dlsym (param i32 i32) (result i32)))
  (import "env" "PyCMethod_New" (func $PyCMethod_New (param i32 i32 i32 i32) (result i32)))
  (import "env" "PyLong_FromUnsignedLong" (func $PyLong_FromUnsignedLong (param i32) (result i32)))
  (import "env" "PyMemoryView_FromMemory" (func $PyMemoryView_FromMemory (param i32 i32 i32) (result i32)))
  (import "env" "PyModule_Add" (func $PyModule_Add (param i32 i32 i32) (result i32)))
  (import "env" "PyModule_Create2" (func $PyModule_Create2 (param i32 i32) (result i32)))
  (import "env" "PyUnicode_AsUTF8" (func $PyUnicode_AsUTF8 (param i32) (result i32)))

  ;; Four names of 16 bytes. A PyMethodDef follows at offset 64, and a PyModuleDef at 96.
  (data (global.get $data) "_warren_memory\00\00" "memory\00\00\00\00\00\00\00\00\00\00"
    "find_symbol\00\00\00\00\00" "__dso_handle\00\00\00\00")
  (elem (global.get $table) $find_symbol)

  (func $locate (param $offset i32) (result i32) (i32.add (global.get $data) (local.get $offset)))

  (func $find_symbol (param $self i32) (param $path i32) (result i32)
    (call $PyLong_FromUnsignedLong
      (call $dlsym
        (call $dlopen (call $PyUnicode_AsUTF8 (local.get $path)) (i32.const 2)) ;; RTLD_NOW
        (call $locate (i32.const 48)))))

  (func (export "PyInit__warren_memory") (result i32)
    (local $module i32)
    (i32.store offset=64 (global.get $data) (call $locate (i32.const 32))) ;; ml_name
    (i32.store offset=68 (global.get $data) (global.get $table))           ;; ml_meth
    (i32.store offset=72 (global.get $data) (i32.const 8))                 ;; ml_flags: METH_O
    (i32.store offset=96 (global.get $data) (i32.const 0x50000000))        ;; ob_refcnt: immortal
    (i32.store offset=116 (global.get $data) (global.get $data))           ;; m_name
    (i32.store offset=124 (global.get $data) (i32.const -1))               ;; m_size
    (local.set $module (call $PyModule_Create2 (call $locate (i32.const 96)) (i32.const 1013)))
    (drop (call $PyModule_Add (local.get $module) (call $locate (i32.const 16))
      (call $PyMemoryView_FromMemory (i32.const 8) (i32.const 0x7ffffff0) (i32.const 0x200)))) ;; PyBUF_WRITE
    (drop (call $PyModule_Add (local.get $module) (call $locate (i32.const 32))
      (call $PyCMethod_New (call $locate (i32.const 64)) (i32.const 0) (i32.const 0) (i32.const 0))))
    (local.get $module)))
