package server

// Weir keeps no slow log and has no latency monitor. It answers as a Redis in which both are turned off, because
// exporters ask for them at every scrape. CONFIG GET reports them as off.

func slowlogGet(c *client, args [][]byte) error {
	if len(args) > 3 {
		return subcommandSyntax(args)
	} else if len(args) == 3 {
		if _, err := atLeast(args[2], -1, "ERR count should be greater than or equal to -1"); err != nil {
			return err
		}
	}
	return answerEmpty(c, args)
}

func latencyHistogram(c *client, _ [][]byte) error {
	c.out.Map(0)
	return nil
}

func answerEmpty(c *client, _ [][]byte) error {
	c.out.Array(0)
	return nil
}

func answerZero(c *client, _ [][]byte) error {
	c.out.Int(0)
	return nil
}

func answerOK(c *client, _ [][]byte) error {
	c.out.OK()
	return nil
}
