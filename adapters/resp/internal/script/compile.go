package script

import (
	"crypto/sha1"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"

	lua "github.com/yuin/gopher-lua"
	"github.com/yuin/gopher-lua/parse"

	"github.com/weirmq/weir/adapters/internal/resp/protocol"
)

// The limits of a script's text. The compiler takes 20 KB for each function, and its time grows with the square of the
// number of constants.
const (
	maxSource    = 1 << 20
	maxTokens    = 50_000
	maxFunctions = 1000
	// smallSource is the size up to which compiling is quick.
	smallSource = 16 << 10
)

// chunkName is what error messages call a script.
const chunkName = "user_script"

// Digest is the SHA-1 of a script's text, by which clients name it.
type Digest [sha1.Size]byte

// Sum returns the Digest of a script.
func Sum(source []byte) Digest { return sha1.Sum(source) }

// ParseDigest reads a Digest in hexadecimal.
func ParseDigest(text []byte) (d Digest, ok bool) {
	if len(text) != hex.EncodedLen(len(d)) {
		return d, false
	}
	_, err := hex.Decode(d[:], text)
	return d, err == nil
}

func (d Digest) String() string { return hex.EncodeToString(d[:]) }

// Script is a compiled script. Only its Slow field changes.
type Script struct {
	Digest Digest
	// Size is about its memory in bytes.
	Size int
	// NoWrites and Writes say what its #! line declares. Without one, both are false.
	NoWrites, Writes bool
	// AllowOOM is that line's flag allow-oom.
	AllowOOM bool
	// Slow is for whoever has the Machine, to note that the script's latest run was slow.
	Slow bool

	proto *lua.FunctionProto
}

// Compile compiles a script. The error is a protocol.Error. It can take a second, so the caller must hold no lock
// that clients wait for.
func Compile(source []byte) (*Script, error) {
	if len(source) > maxSource {
		return nil, protocol.Errorf("ERR the script is larger than its limit of %d MiB", maxSource>>20)
	}
	s := &Script{Digest: Sum(source)}
	body, err := s.readShebang(string(source))
	if err != nil {
		return nil, err
	}
	if s.proto, s.Size, err = compileChunk(body, chunkName); err != nil {
		return nil, protocol.Error("ERR Error compiling script (new function): " + err.Error())
	}
	return s, nil
}

// readShebang reads a first line such as "#!lua flags=no-writes". It returns the source with that line emptied.
func (s *Script) readShebang(source string) (string, error) {
	if !strings.HasPrefix(source, "#!") {
		return source, nil
	}
	end := strings.IndexByte(source, '\n')
	if end < 0 {
		return "", protocol.Error("ERR Invalid script shebang")
	}
	words := strings.Fields(source[:end])
	if words[0] != "#!lua" {
		return "", protocol.Errorf("ERR Unexpected engine in script shebang: %.128s", words[0])
	}
	for _, word := range words[1:] {
		flags, ok := strings.CutPrefix(word, "flags=")
		if !ok {
			return "", protocol.Errorf("ERR Unknown lua shebang option: %.128s", word)
		}
		for flag := range strings.SplitSeq(flags, ",") {
			switch flag {
			case "no-writes":
				s.NoWrites = true
			case "allow-oom":
				s.AllowOOM = true
			case "", "allow-stale", "no-cluster", "allow-cross-slot-keys": // Weir has none of these conditions
			default:
				return "", protocol.Errorf("ERR Unexpected flag in script shebang: %.128s", flag)
			}
		}
	}
	s.Writes = !s.NoWrites
	return source[end:], nil
}

// syntaxError is a fault in a script's text.
type syntaxError struct {
	line    int
	message string
}

// compileChunk returns the code for Lua text, and about its size in memory.
func compileChunk(source, name string) (proto *lua.FunctionProto, size int, err error) {
	defer func() {
		switch fault := recover().(type) {
		case nil:
		case syntaxError:
			err = fmt.Errorf("%s:%d: %s", name, fault.line, fault.message)
		default:
			err = fmt.Errorf("%s: the compiler failed: %v", name, fault)
		}
	}()
	checkTokens(source)
	chunk, err := parse.Parse(strings.NewReader(source), name)
	if fault, ok := errors.AsType[*parse.Error](err); ok {
		if fault.Pos.Line == parse.EOF {
			fault.Pos.Line, fault.Token = 1+strings.Count(source, "\n"), "<eof>"
		}
		panic(syntaxError{fault.Pos.Line, fmt.Sprintf("%s near '%.128s'", fault.Message, fault.Token)})
	} else if err != nil {
		panic(err)
	}
	proto, err = lua.Compile(new(rewriter).block(chunk), name)
	if fault, ok := errors.AsType[*lua.CompileError](err); ok {
		panic(syntaxError{fault.Line, fault.Message})
	}
	return proto, 2*len(source) + link(proto), err
}

// checkTokens refuses a text that would be costly to parse or compile.
func checkTokens(source string) {
	scanner, lexer, functions := parse.NewScanner(strings.NewReader(source), ""), new(parse.Lexer), 0
	for tokens := 1; ; tokens++ {
		token, err := scanner.Scan(lexer)
		if err != nil || token.Type == parse.EOF {
			return // the parser reports the error
		} else if token.Type == parse.TFunction {
			functions++
		}
		if tokens > maxTokens || functions > maxFunctions {
			panic(syntaxError{token.Pos.Line, fmt.Sprintf("the script is too long: the limits are %d tokens and %d functions", maxTokens, maxFunctions)})
		}
	}
}

// link replaces the constants that the rewriter has put in, and frees the compiler's spare room. It returns about the memory
// that the code takes, without the text of its strings.
func link(p *lua.FunctionProto) (size int) {
	const opcodeShift, constantMask = 26, 1<<18 - 1
	for i, instruction := range p.Code {
		if int(instruction>>opcodeShift) == lua.OP_LOADK && p.Constants[instruction&constantMask] == lua.LString(closeMarker) {
			p.Code[i] = uint32(lua.OP_CLOSE)<<opcodeShift | instruction&(1<<opcodeShift-1)
		}
	}
	for i, constant := range p.Constants {
		if name, ok := constant.(lua.LString); ok {
			if name, ok := strings.CutPrefix(string(name), operatorPrefix); ok {
				p.Constants[i] = operators[name]
			}
		}
	}
	p.IsVarArg &^= lua.VarArgNeedsArg // each call would make the table "arg" of Lua 5.0, and its memory is not counted
	p.Code, p.DbgSourcePositions, p.DbgCalls = slices.Clone(p.Code), slices.Clone(p.DbgSourcePositions), slices.Clone(p.DbgCalls)
	size = 2048 + 12*len(p.Code) + 96*len(p.Constants) + 24*len(p.DbgCalls) + 64*len(p.DbgLocals)
	for _, inner := range p.FunctionPrototypes {
		size += link(inner)
	}
	return size
}
