// The shapes that the admin API answers with.

/** @typedef {string | {b64: string}} Bytes */
/** @typedef {{id: string, fields: Record<string, Bytes> | Bytes[]}} Entry */
/** @typedef {{name: Bytes, protocol: string, connected: boolean, pending: number, idle_ms: number}} Member */
/** @typedef {{id: string, consumer: Bytes, idle_ms: number, deliveries: number}} Pending */
/** @typedef {{name: Bytes, length: number, from: {stream: Bytes, group: Bytes}[]}} DeadLetters */
/** @typedef {{direction: string, stream: Bytes, group?: Bytes} & Partial<Record<"carried" | "dropped" | "gaps" | "lost" | "lag" | "pending", number>>} Route */
/** @typedef {Record<"at_ms" | "appended" | "settled" | "lag" | "pending", number>} Sample */
/** @typedef {{findings: Finding[], omitted: number, streams: number, groups: number}} Diagnosis */

/**
 * @typedef {object} User
 * @property {Bytes} user
 * @property {boolean} admin
 * @property {boolean} monitor is true for admins too
 * @property {boolean} [onlyMonitors] is added by the console, for a monitor who has no right to any stream
 * @property {boolean} login whether the broker has users
 * @property {boolean} may_create
 * @property {string} version
 * @property {boolean} clustered
 * @property {{type: string, address: string, tls: boolean}[]} listeners
 */

/**
 * @typedef {object} Finding
 * @property {"critical" | "warning" | "info" | "ok"} severity
 * @property {"group" | "dead_letters" | "stream" | "subject" | "bridge" | "disk" | "memory" | "cluster"} kind
 * @property {string} code
 * @property {Bytes} [stream]
 * @property {Bytes} [group]
 * @property {Bytes} [name] of a bridge, a node or a subject
 * @property {Bytes[]} [members]
 * @property {string} title
 * @property {string} cause
 * @property {string} next
 * @property {string} [command]
 */

/**
 * @typedef {object} Status
 * @property {number} uptime_ms
 * @property {number} entries_added
 * @property {{refusal?: string, disk_bytes: number, disk_free: number}} storage
 * @property {Record<string, number>} connections
 * @property {Record<"appended" | "delivered" | "acked" | "redelivered" | "dead_lettered", number>} totals
 */

/**
 * A listing gives only the name of a stream that the user may not describe.
 * @typedef {object} Stream
 * @property {Bytes} name
 * @property {number} length
 * @property {number} bytes
 * @property {number} entries_added
 * @property {string} last_id
 * @property {number} groups
 * @property {number} delayed
 * @property {number} lag
 * @property {number} pending
 * @property {string} [first_id]
 * @property {string[]} [rights]
 * @property {Bytes[]} [subjects]
 * @property {Record<string, unknown>} [retention]
 */

/**
 * @typedef {object} Group
 * @property {Bytes} name
 * @property {string} cursor
 * @property {number} lag
 * @property {number} held
 * @property {number} pending
 * @property {number} due
 * @property {number} waiting
 * @property {number} given_up
 * @property {number} consumers
 * @property {boolean} paused
 * @property {number | null} backlog_age_ms
 * @property {{acked: number}} totals
 * @property {{dead_letter?: Bytes}} [policy]
 * @property {Bytes[]} filter
 * @property {Member[]} [members]
 */

/**
 * @typedef {object} Bridge
 * @property {string} name
 * @property {string} type
 * @property {boolean} connected
 * @property {string} remote
 * @property {string} since
 * @property {number} disconnects
 * @property {string} last_error
 * @property {Route[]} routes
 */

/**
 * Only the leader knows the lag.
 * @typedef {object} ClusterNode
 * @property {string} name
 * @property {string} address
 * @property {string} role
 * @property {boolean} reachable
 * @property {string} problem
 * @property {string} disk
 * @property {number | null} position the last batch that it is known to have
 * @property {number | null} last_seen_ms
 * @property {number | null} [lag_batches]
 * @property {number | null} [lag_ms]
 * @property {boolean} [copying]
 */

/**
 * @typedef {object} Cluster
 * @property {string} cluster
 * @property {string} node whose view it is
 * @property {string} role
 * @property {string} leader
 * @property {number | null} leader_since_ms
 * @property {string} previous_leader
 * @property {number} term
 * @property {number} committed
 * @property {string} waiting
 * @property {ClusterNode[]} members
 */

/**
 * What a view is given. The signal aborts when the view is left.
 * @typedef {{root: HTMLElement, signal: AbortSignal, user: User, query: URLSearchParams}} Page
 */

export {};
