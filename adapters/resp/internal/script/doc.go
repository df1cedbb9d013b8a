// Package script runs Redis's Lua scripts within limits of time and memory. It may import gopher-lua and package
// protocol. It knows nothing of the broker: a script's commands go to a [Host].
//
// gopher-lua supplies the parser, the compiler and the virtual machine. It has no memory limit, no read-only tables,
// and no way to interrupt its libraries. So this package adds three things:
//
//   - rewrite.go changes a script's syntax tree, so that whatever allocates or changes a table calls a Go function
//     of operators.go. Those count the memory first, and refuse to change a library.
//   - The libraries (lib_*.go) replace gopher-lua's. They count memory, and check the time in their loops.
//   - The virtual machine checks the time before each instruction, through the context of meter.go.
//
// A Lua error is a panic that gopher-lua raises, and pcall catches it. A stop is a panic with the value halt, and
// only [Machine.Run] catches it.
package script
