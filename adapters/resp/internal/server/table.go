package server

type commandGroup struct {
	name  string
	specs []spec
}

// commandTable describes every command once. A row with no handler only holds
// subcommands, which follow it.
func commandTable() []commandGroup {
	const (
		refs      = "[KEEPREF | DELREF | ACKED]"
		trim      = "<MAXLEN | MINID> [= | ~] threshold [LIMIT count#]"
		ids       = "<IDS <numids# id...>>"
		condition = "[NX | XX | GT | LT]"
		flushMode = "[ASYNC | SYNC]"
	)
	return []commandGroup{{"stream", []spec{
		{"xadd", -5, write, firstArg, xadd, "key [NOMKSTREAM] " + refs + " [IDMPAUTO producer | IDMP producer idempotency-id] [" + trim + "] <* | id> <field value>...", "Adds an entry to a stream."},
		{"xtrim", -4, write, firstArg, xtrim, "key " + trim + " " + refs, "Removes a stream's oldest entries."},
		{"xdel", -3, write, firstArg, xdel, "key id...", "Removes entries by ID."},
		{"xdelex", -5, write, firstArg, xdelex, "key " + refs + " " + ids, "Removes entries, minding the groups that need them."},
		{"xlen", 2, readOnly, firstArg, xlen, "key", "Counts a stream's entries."},
		{"xrange", -4, readOnly, firstArg, xrange, "key start end [COUNT count#]", "Reads entries between two IDs."},
		{"xrevrange", -4, readOnly, firstArg, xrevrange, "key end start [COUNT count#]", "Reads entries between two IDs, newest first."},
		{"xread", -4, readOnly | blocking | movableKeys, noKeys, xread, "[COUNT count#] [BLOCK milliseconds#] <STREAMS <key... id...>>", "Reads the entries after an ID, and can wait for them."},
		{"xsetid", -3, write, firstArg, xsetid, "key last-id [ENTRIESADDED entries-added#] [MAXDELETEDID max-deleted-id]", "Sets the ID that new entries must exceed."},
		{"xcfgset", -2, write, firstArg, xcfgset, "key [IDMP-DURATION seconds#] [IDMP-MAXSIZE count#]", "Sets how long idempotent appends are remembered."},
		{"xreadgroup", -7, write | blocking | movableKeys, noKeys, xreadgroup, "<GROUP <group consumer>> [COUNT count#] [BLOCK milliseconds#] [CLAIM min-idle-time#] [NOACK] <STREAMS <key... id...>>", "Takes entries as a member of a group, and can wait for them."},
		{"xack", -4, write, firstArg, xack, "key group id...", "Acknowledges pending entries."},
		{"xackdel", -6, write, firstArg, xackdel, "key group " + refs + " " + ids, "Acknowledges pending entries and removes them."},
		{"xnack", -7, write, firstArg, xnack, "key group <SILENT | FAIL | FATAL> " + ids + " [RETRYCOUNT count#] [FORCE]", "Releases pending entries to be claimed."},
		{"xpending", -3, readOnly, firstArg, xpending, "key group [[IDLE min-idle-time#] start end count# [consumer]]", "Sums up or lists a group's pending entries."},
		{"xclaim", -6, write, firstArg, xclaim, "key group consumer min-idle-time# id... [IDLE ms#] [TIME unix-time-milliseconds#] [RETRYCOUNT count#] [FORCE] [JUSTID] [LASTID last-id]", "Takes over pending entries by ID."},
		{"xautoclaim", -6, write, firstArg, xautoclaim, "key group consumer min-idle-time# start [COUNT count#] [JUSTID]", "Takes over the pending entries that have been idle."},
		{"xgroup", -2, 0, noKeys, nil, "", "Manages groups and consumers."},
		{"xgroup|create", -5, write, secondArg, xgroupCreate, "key group <id | $> [MKSTREAM] [ENTRIESREAD entries-read#]", "Makes a group."},
		{"xgroup|setid", -5, write, secondArg, xgroupSetID, "key group <id | $> [ENTRIESREAD entries-read#]", "Moves a group's cursor."},
		{"xgroup|destroy", 4, write, secondArg, xgroupDestroy, "key group", "Removes a group."},
		{"xgroup|createconsumer", 5, write, secondArg, xgroupCreateConsumer, "key group consumer", "Makes a consumer."},
		{"xgroup|delconsumer", 5, write, secondArg, xgroupDelConsumer, "key group consumer", "Removes a consumer and drops its pending entries."},
		{"xinfo", -2, 0, noKeys, nil, "", "Describes streams, groups and consumers."},
		{"xinfo|stream", -3, readOnly, secondArg, xinfoStream, "key [FULL [COUNT count#]]", "Describes a stream."},
		{"xinfo|groups", 3, readOnly, secondArg, xinfoGroups, "key", "Describes a stream's groups."},
		{"xinfo|consumers", 4, readOnly, secondArg, xinfoConsumers, "key group", "Describes a group's consumers."},
	}}, {"generic", []spec{
		{"del", -2, write, allArgs, del, "key...", "Removes streams."},
		{"unlink", -2, write, allArgs, del, "key...", "Removes streams."},
		{"exists", -2, readOnly, allArgs, exists, "key...", "Counts the streams that exist."},
		{"type", 2, readOnly, firstArg, keyType, "key", "Answers stream or none."},
		{"rename", 3, write, twoArgs, rename, "key newkey", "Renames a stream, replacing any of that name."},
		{"renamenx", 3, write, twoArgs, renamenx, "key newkey", "Renames a stream if the name is free."},
		{"keys", 2, readOnly, noKeys, keys, "pattern", "Lists the streams whose names match."},
		{"scan", -2, readOnly, noKeys, scan, "cursor# [MATCH pattern] [COUNT count#] [TYPE type]", "Lists streams a few at a time."},
		{"expire", -3, write, firstArg, expire(1000, true), "key seconds# " + condition, "Removes a stream after some seconds."},
		{"pexpire", -3, write, firstArg, expire(1, true), "key milliseconds# " + condition, "Removes a stream after some milliseconds."},
		{"expireat", -3, write, firstArg, expire(1000, false), "key unix-time-seconds# " + condition, "Removes a stream at a time."},
		{"pexpireat", -3, write, firstArg, expire(1, false), "key unix-time-milliseconds# " + condition, "Removes a stream at a time in milliseconds."},
		{"ttl", 2, readOnly, firstArg, ttl(1000, true), "key", "Tells the seconds that a stream has left."},
		{"pttl", 2, readOnly, firstArg, ttl(1, true), "key", "Tells the milliseconds that a stream has left."},
		{"expiretime", 2, readOnly, firstArg, ttl(1000, false), "key", "Tells when a stream expires."},
		{"pexpiretime", 2, readOnly, firstArg, ttl(1, false), "key", "Tells when a stream expires, in milliseconds."},
		{"persist", 2, write, firstArg, persist, "key", "Takes away a stream's expiry."},
		{"wait", 3, 0, noKeys, wait, "numreplicas# timeout#", "Answers 0 at once."},
	}}, {"transactions", []spec{
		{"multi", 1, immediate, noKeys, multi, "", "Starts queueing commands."},
		{"exec", 1, immediate, noKeys, exec, "", "Runs the queued commands as one durable step."},
		{"discard", 1, immediate, noKeys, discard, "", "Drops the queued commands."},
		{"watch", -2, immediate, allArgs, watchKeys, "key...", "Makes the next EXEC depend on streams staying as they are."},
		{"unwatch", 1, 0, noKeys, unwatch, "", "Forgets the watched streams."},
	}}, {"pubsub", []spec{
		{"publish", 3, 0, noKeys, publish, "channel message", "Sends a message, which is stored if a stream captures the channel."},
		{"subscribe", -2, subscribes, noKeys, channels.subscribe, "channel...", "Listens on channels."},
		{"unsubscribe", -1, subscribes, noKeys, channels.unsubscribe, "[channel...]", "Stops listening on channels."},
		{"psubscribe", -2, subscribes, noKeys, patterns.subscribe, "pattern...", "Listens on the channels that match."},
		{"punsubscribe", -1, subscribes, noKeys, patterns.unsubscribe, "[pattern...]", "Stops listening on patterns."},
		{"pubsub", -2, 0, noKeys, nil, "", "Describes RESP clients' subscriptions."},
		{"pubsub|channels", -2, 0, noKeys, pubsubChannels, "[pattern]", "Lists the channels that have subscribers."},
		{"pubsub|numsub", -2, 0, noKeys, pubsubNumSub, "[channel...]", "Counts channels' subscribers."},
		{"pubsub|numpat", 2, 0, noKeys, pubsubNumPat, "", "Counts the patterns in use."},
	}}, {"connection", []spec{
		{"hello", -1, 0, noKeys, hello, "[protover# [AUTH username password] [SETNAME name]]", "Picks the protocol version."},
		{"auth", -2, 0, noKeys, auth, "[username] password", "Logs in."},
		{"ping", -1, whileSubscribed, noKeys, ping, "[message]", "Checks the connection."},
		{"echo", 2, 0, noKeys, echo, "message", "Sends a message back."},
		{"select", 2, 0, noKeys, selectDB, "index#", "Accepts database 0."},
		{"quit", -1, immediate | whileSubscribed, noKeys, quit, "", "Closes the connection."},
		{"reset", 1, immediate | whileSubscribed, noKeys, reset, "", "Makes the connection as new."},
		{"client", -2, 0, noKeys, nil, "", "Manages RESP connections."},
		{"client|id", 2, 0, noKeys, clientID, "", "Tells this connection's number."},
		{"client|setname", 3, 0, noKeys, clientSetName, "name", "Names this connection."},
		{"client|getname", 2, 0, noKeys, clientGetName, "", "Tells this connection's name."},
		{"client|setinfo", 4, 0, noKeys, clientSetInfo, "<LIB-NAME name | LIB-VER version>", "Notes the client's library."},
		{"client|info", 2, 0, noKeys, clientInfo, "", "Describes this connection."},
		{"client|list", -2, 0, noKeys, clientList, "[TYPE <NORMAL | PUBSUB>] [ID client-id#...]", "Describes connections."},
		{"client|kill", -3, 0, noKeys, clientKill, "<ip:port | <ID client-id# | TYPE type | USER username | ADDR ip:port | LADDR ip:port | SKIPME <YES | NO> | MAXAGE seconds#>...>", "Closes connections."},
		{"client|unblock", -3, 0, noKeys, clientUnblock, "client-id# [TIMEOUT | ERROR]", "Ends another connection's blocked read."},
		{"client|reply", 3, 0, noKeys, clientReply, "<ON | OFF | SKIP>", "Turns replies on or off."},
		{"client|tracking", -3, 0, noKeys, clientTracking, "<ON | OFF> [OPTIN] [OPTOUT] [NOLOOP]", "Asks to hear when a stream that was read changes."},
		{"client|caching", 3, 0, noKeys, clientCaching, "<YES | NO>", "Says whether the next read is tracked."},
	}}, {"server", []spec{
		{"info", -1, 0, noKeys, info, "[section...]", "Reports on the server."},
		{"time", 1, 0, noKeys, serverTime, "", "Tells the server's time."},
		{"dbsize", 1, readOnly, noKeys, dbsize, "", "Counts the streams."},
		{"flushdb", -1, write, noKeys, flush, flushMode, "Removes every stream."},
		{"flushall", -1, write, noKeys, flush, flushMode, "Removes every stream."},
		{"memory", -2, 0, noKeys, nil, "", "Reports on sizes."},
		{"memory|usage", -3, readOnly, secondArg, memoryUsage, "key [SAMPLES count#]", "Estimates a stream's size in bytes."},
		{"config", -2, 0, noKeys, nil, "", "Reports on settings."},
		{"config|get", -3, 0, noKeys, configGet, "parameter...", "Tells the settings that match, in Redis's terms."},
		{"config|set", -4, 0, noKeys, configSet, "<parameter value>...", "Refuses: settings are in broker.yaml."},
		{"config|resetstat", 2, 0, noKeys, configResetStat, "", "Clears the counters of INFO."},
		{"command", -1, 0, noKeys, commandInfo, "", "Describes every command."},
		{"command|count", 2, 0, noKeys, commandCount, "", "Counts the commands."},
		{"command|list", 2, 0, noKeys, commandList, "", "Names the commands."},
		{"command|info", -2, 0, noKeys, commandInfo, "[command-name...]", "Describes commands for programs."},
		{"command|docs", -2, 0, noKeys, commandDocs, "[command-name...]", "Describes commands for people."},
		{"command|getkeys", -3, 0, noKeys, commandGetKeys, "command [arg...]", "Picks out a command's keys."},
	}}, {"scripting", []spec{
		{"function", -2, 0, noKeys, nil, "", "Is here for test harnesses: Weir runs no scripts."},
		{"function|flush", -2, 0, noKeys, functionFlush, flushMode, "Has nothing to flush."},
	}}, {"cluster", []spec{
		{"cluster", -2, 0, noKeys, cluster, "subcommand [arg...]", "Refuses, as Redis does without Redis Cluster."},
	}}}
}
