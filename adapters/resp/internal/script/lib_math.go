package script

import (
	"fmt"
	"math"
	"math/bits"
	"math/rand/v2"
	"strings"

	lua "github.com/yuin/gopher-lua"
)

func (t thread) float(n float64) int { return t.result(lua.LNumber(n)) }

func mathFunctions() functions {
	fns := functions{
		"random": mathRandom, "max": extreme(1), "min": extreme(-1),

		"randomseed": func(t thread) int {
			t.m.random = rand.New(rand.NewPCG(uint64(toInteger(t.numberArg(1))), 0))
			return 0
		},
		"ldexp": func(t thread) int { return t.float(math.Ldexp(t.numberArg(1), t.intArg(2))) },
		"frexp": func(t thread) int {
			fraction, exponent := math.Frexp(t.numberArg(1))
			return t.float(fraction) + t.number(exponent)
		},
		"modf": func(t thread) int {
			whole, fraction := math.Modf(t.numberArg(1))
			return t.float(whole) + t.float(fraction)
		},
	}
	for name, fn := range map[string]func(float64) float64{
		"abs": math.Abs, "ceil": math.Ceil, "floor": math.Floor, "sqrt": math.Sqrt, "exp": math.Exp, "log": math.Log, "log10": log10,
		"sin": math.Sin, "cos": math.Cos, "tan": math.Tan, "asin": math.Asin, "acos": math.Acos, "atan": math.Atan,
		"sinh": math.Sinh, "cosh": math.Cosh, "tanh": math.Tanh,
		"deg": func(x float64) float64 { return x / (math.Pi / 180) },
		"rad": func(x float64) float64 { return x * (math.Pi / 180) },
	} {
		fns[name] = func(t thread) int { return t.float(fn(t.numberArg(1))) }
	}
	for name, fn := range map[string]func(a, b float64) float64{"atan2": math.Atan2, "fmod": math.Mod, "mod": math.Mod, "pow": math.Pow} {
		fns[name] = func(t thread) int { return t.float(fn(t.numberArg(1), t.numberArg(2))) }
	}
	return fns
}

// log10 is exact for powers of ten, as C's is. Scripts count digits with it.
func log10(x float64) float64 {
	if whole := math.Round(math.Log10(x)); math.Pow(10, whole) == x {
		return whole
	}
	return math.Log10(x)
}

// extreme returns math.max for a sign of 1, and math.min for -1.
func extreme(sign float64) func(thread) int {
	return func(t thread) int {
		best := t.numberArg(1)
		for i := 2; i <= t.GetTop(); i++ {
			if n := t.numberArg(i); sign*n > sign*best {
				best = n
			}
		}
		return t.float(best)
	}
}

func mathRandom(t thread) int {
	if t.m.random == nil {
		t.m.random = rand.New(rand.NewPCG(rand.Uint64(), rand.Uint64()))
	}
	least := 1
	switch t.GetTop() {
	case 0:
		return t.float(t.m.random.Float64())
	case 1:
	case 2:
		least = t.intArg(1)
	default:
		t.fail("wrong number of arguments")
	}
	most := t.intArg(t.GetTop())
	if most < least {
		t.badArg(t.GetTop(), "interval is empty")
	}
	return t.number(least + t.m.random.IntN(most-least+1))
}

// bitsArg returns the low 32 bits of a number.
func (t thread) bitsArg(n int) uint32 { return uint32(toInteger(math.RoundToEven(t.numberArg(n)))) }

func (t thread) bits(x uint32) int { return t.number(int(int32(x))) }

func bitFunctions() functions {
	fns := functions{
		"tohex": bitToHex,
		"tobit": func(t thread) int { return t.bits(t.bitsArg(1)) },
		"bnot":  func(t thread) int { return t.bits(^t.bitsArg(1)) },
		"bswap": func(t thread) int { return t.bits(bits.ReverseBytes32(t.bitsArg(1))) },
	}
	for name, fn := range map[string]func(a, b uint32) uint32{
		"band": func(a, b uint32) uint32 { return a & b },
		"bor":  func(a, b uint32) uint32 { return a | b },
		"bxor": func(a, b uint32) uint32 { return a ^ b },
	} {
		fns[name] = func(t thread) int {
			x := t.bitsArg(1)
			for i := 2; i <= t.GetTop(); i++ {
				x = fn(x, t.bitsArg(i))
			}
			return t.bits(x)
		}
	}
	for name, fn := range map[string]func(x uint32, n int) uint32{
		"lshift":  func(x uint32, n int) uint32 { return x << n },
		"rshift":  func(x uint32, n int) uint32 { return x >> n },
		"arshift": func(x uint32, n int) uint32 { return uint32(int32(x) >> n) },
		"ror":     func(x uint32, n int) uint32 { return bits.RotateLeft32(x, -n) },
		"rol":     bits.RotateLeft32,
	} {
		fns[name] = func(t thread) int { return t.bits(fn(t.bitsArg(1), int(t.bitsArg(2)&31))) }
	}
	return fns
}

func bitToHex(t thread) int {
	digits, count := fmt.Sprintf("%08x", t.bitsArg(1)), t.optionalInt(2, 8)
	if count < 0 {
		digits, count = strings.ToUpper(digits), -count
	}
	return t.string(digits[8-min(count, 8):])
}
