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
	// slowScript is the time from which a script lets other clients run before and after it.
	slowScript = 5 * time.Millisecond
)

// scripting is a client's state for scripts.
type scripting struct {
	limits  script.Limits
	running bool
	slow    bool // its latest script was slow
	// yield ends the present Tx, because Tx.ShouldYield may not read the clock after each command.
	yield bool
	// queued belongs to the transaction that is executing.
	queued *queuedScripts
}

// queuedScripts is the scripts of a transaction. They are compiled as they are queued, because EXEC cannot release the shard.
type queuedScripts struct {
	byDigest map[script.Digest]compiled
	elapsed  time.Duration
}

type compiled struct {
	script *script.Script
	err    error
}

// queueScript compiles the script of a command that is being queued. It returns the memory that the transaction keeps for it.
func (c *client) queueScript(cmd *command, args [][]byte) (size int) {
	q, source := &c.multi.scripts, args[1]
	if cmd.parent != nil {
		source = args[2]
	}
	digest := script.Sum(source)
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
	} else if q != nil && q.elapsed > limits.Time {
		return limitError{failf("ERR not run: the transaction's scripts have run for more than %v", limits.Time)}
	}
	if (s.Slow || c.scripting.slow) && !c.executing {
		if !c.awaitSlowTurn() {
			return failure("ERR not run: the server is stopping")
		}
		defer func() { <-c.server.slowTurn }()
	}
	if c.server.machine == nil {
		c.server.machine = script.NewMachine()
	}
	c.tx.Isolate()
	out, executing := c.out, c.executing
	host := &scriptHost{c: c, script: s, readOnly: readOnly || s.NoWrites}
	c.out, c.executing, c.scripting.running = newReply(false), true, true
	result := c.server.machine.Run(script.Job{Script: s, Keys: args[3 : 3+keys], Args: args[3+keys:], Host: host, Limits: limits}, &out.Writer)
	c.out.free()
	c.out, c.executing, c.scripting.running = out, executing, false

	s.Slow = result.Elapsed > slowScript
	c.scripting.slow, c.scripting.yield = s.Slow, c.scripting.yield || s.Slow
	if q != nil {
		q.elapsed += result.Elapsed
	}
	switch {
	case result.Err == nil:
		return nil
	case result.Stopped || host.refused:
		return limitError{c.reportStop(s, args, result)}
	}
	return scriptError{result.Err, result.FromCommand}
}

// awaitSlowTurn releases the shard until no other slow script is running or waiting for it. If many clients send a
// script that loops, the rest then wait for one run of it, and not for all.
func (c *client) awaitSlowTurn() (got bool) {
	c.tx.Unlocked(func() {
		select {
		case c.server.slowTurn <- struct{}{}:
			got = true
			time.Sleep(slowScript / 5) // a goroutine that keeps running would take the shard back before its waiters have woken
		case <-c.ctx.Done():
		}
	})
	return got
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
