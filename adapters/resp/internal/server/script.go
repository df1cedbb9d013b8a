package server

import (
	"math"
	"time"

	"github.com/weirmq/weir/adapters/resp/internal/script"
)

const (
	errNoScript = failure("NOSCRIPT No matching script. Please use EVAL.")

	// scriptMemory is what a script may allocate, unless entries may be so large that it could not handle one.
	scriptMemory = 128 << 20
)

// scripting is a client's state for scripts.
type scripting struct {
	limits  script.Limits
	running bool
	elapsed time.Duration // by the scripts of the present command, which may be an EXEC
	// yield ends the present Tx, because Tx.ShouldYield may not read the clock after each command.
	yield bool
	// queued belongs to the transaction that is executing.
	queued *queuedScripts
}

// queuedScripts is the scripts of a transaction. They are compiled as they are queued, because EXEC cannot release the shard.
type queuedScripts struct {
	byDigest map[script.Digest]compiled
	runs     map[script.Digest]bool // those that it will run
}

type compiled struct {
	script *script.Script
	err    error
}

// queueScript notes which script a queued command runs, and compiles any text that it has. It returns the memory that the
// transaction keeps for that.
func (c *client) queueScript(cmd *command, args [][]byte) (size int) {
	q, runs := &c.multi.scripts, cmd.parent == nil
	if runs && q.runs == nil {
		q.runs = map[script.Digest]bool{}
	}
	switch {
	case runs && cmd.flags&compiles != 0:
		digest := script.Sum(args[1])
		q.runs[digest] = true
		return c.compileQueued(digest, args[1])
	case runs:
		digest, _ := script.ParseDigest(args[1]) // EXEC answers NOSCRIPT to an invalid one
		q.runs[digest] = true
	case cmd.flags&compiles != 0:
		return c.compileQueued(script.Sum(args[2]), args[2])
	}
	return 0
}

func (c *client) compileQueued(digest script.Digest, source []byte) (size int) {
	q := &c.multi.scripts
	if _, known := q.byDigest[digest]; known {
		return 0
	} else if q.byDigest == nil {
		q.byDigest = map[script.Digest]compiled{}
	}
	s, err := c.compile(source)
	if q.byDigest[digest] = (compiled{s, err}); err != nil {
		return nameOverhead + len(err.Error())
	}
	return s.Size
}

// compile returns the script with that text. It releases the shard if it has to compile.
func (c *client) compile(source []byte) (s *script.Script, err error) {
	if q := c.scripting.queued; q != nil {
		result := q.byDigest[script.Sum(source)]
		return result.script, result.err
	} else if s = c.server.scripts.Quick(source); s != nil {
		return s, nil
	}
	compile := func() { s, err = c.server.scripts.Compile(source) }
	if c.tx != nil {
		c.tx.Unlocked(compile)
	} else {
		c.conn.WillWait()
		compile()
	}
	return s, err
}

// eval returns the handler of EVAL, or of EVAL_RO.
func eval(readOnly bool) handler {
	return func(c *client, args [][]byte) error {
		keys, err := scriptKeys(args)
		if err != nil {
			return err
		}
		s, err := c.compile(args[1])
		if err != nil {
			return err
		}
		return c.runScript(c.server.scripts.Add(s, false), args, len(keys), readOnly)
	}
}

// evalsha returns the handler of EVALSHA, or of EVALSHA_RO.
func evalsha(readOnly bool) handler {
	return func(c *client, args [][]byte) error {
		digest, ok := script.ParseDigest(args[1])
		if !ok {
			return errNoScript
		}
		keys, err := scriptKeys(args)
		if err != nil {
			return err
		}
		s := c.server.scripts.Get(digest)
		if s == nil {
			return errNoScript
		}
		return c.runScript(s, args, len(keys), readOnly)
	}
}

func scriptKeys(args [][]byte) ([][]byte, error) {
	switch n, err := integer(args[2]); {
	case err != nil:
		return nil, err
	case n > int64(len(args)-3):
		return nil, failure("ERR Number of keys can't be greater than number of args")
	case n < 0:
		return nil, failure("ERR Number of keys can't be negative")
	default:
		return args[3 : 3+n], nil
	}
}

// runScript runs a script as part of the present step.
func (c *client) runScript(s *script.Script, args [][]byte, keys int, readOnly bool) error {
	q, limits := c.scripting.queued, c.scripting.limits
	if readOnly && s.Writes {
		return failure("ERR Can not execute a script with write flag using *_ro command.")
	} else if q != nil && c.scripting.elapsed > limits.Time {
		return limitError{failf("ERR not run: the transaction's scripts have run for more than %v", limits.Time)}
	}
	if q == nil {
		turn, err := c.awaitScriptTurn(s.Slow)
		if err != nil {
			return err
		}
		defer turn.end()
	}
	if c.server.machine == nil {
		c.server.machine = script.NewMachine()
	}
	c.tx.Isolate()
	out, start, executing := c.out, len(c.out.Buf), c.executing
	host := &scriptHost{c: c, script: s, readOnly: readOnly || s.NoWrites, mayRemove: s.AllowOOM}
	c.out, c.executing, c.scripting.running = newReply(false), true, true
	result := c.server.machine.Run(script.Job{Script: s, Keys: args[3 : 3+keys], Args: args[3+keys:], Host: host, Limits: limits}, &out.Writer)
	c.out.free()
	c.out, c.executing, c.scripting.running = out, executing, false

	s.Slow = result.Elapsed > slowScript
	c.scripting.elapsed += result.Elapsed
	if reply := out.Buf[start:]; host.refused && len(reply) > 0 && reply[0] == '-' {
		// Returning the error of redis.pcall ends the script's work as early as raising it would.
		result.Err, result.FromCommand = failure(reply[1:len(reply)-2]), true
	}
	switch {
	case result.Err == nil:
		return nil
	case result.Stopped || host.refused:
		return limitError{c.reportStop(s, args, result)}
	}
	return scriptError{result.Err, result.FromCommand}
}

func scriptLimits(maxTime time.Duration, maxEntrySize int) script.Limits {
	return script.Limits{Time: maxTime, Memory: int(min(max(scriptMemory, 8*int64(maxEntrySize)), math.MaxInt/4))}
}

func scriptLoad(c *client, args [][]byte) error {
	s, err := c.compile(args[2])
	if err == nil {
		c.server.scripts.Add(s, true)
		c.out.String(s.Digest.String())
	}
	return err
}

func scriptExists(c *client, args [][]byte) error {
	c.out.Array(len(args[2:]))
	for _, arg := range args[2:] {
		digest, ok := script.ParseDigest(arg)
		c.out.Bool(ok && c.server.scripts.Get(digest) != nil)
	}
	return nil
}

func scriptFlush(c *client, args [][]byte) error {
	if !isFlushMode(args[2:]) {
		return failure("ERR SCRIPT FLUSH only support SYNC|ASYNC option")
	}
	c.server.scripts.Flush()
	c.out.OK()
	return nil
}

// scriptKill is not marked local. So it runs only once any script has ended or been stopped.
func scriptKill(*client, [][]byte) error {
	return failure("NOTBUSY No scripts in execution right now.")
}
