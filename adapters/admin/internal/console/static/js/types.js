// The shapes that the admin API answers with.

/** @typedef {string | {b64: string}} Bytes */
/** @typedef {{user: Bytes, admin: boolean, version: string, clustered: boolean}} User */
/** @typedef {{id: string, fields: Record<string, Bytes> | Bytes[]}} Entry */
/** @typedef {{name: Bytes, protocol: string, connected: boolean, pending: number, idle_ms: number}} Member */
/** @typedef {{id: string, consumer: Bytes, idle_ms: number, deliveries: number}} Pending */
/** @typedef {{name: Bytes, length: number, from: {stream: Bytes, group: Bytes}[]}} DeadLetters */
/** @typedef {{direction: string, stream: Bytes, group?: Bytes, carried: number, dropped: number, lag?: number, pending?: number}} Route */

/**
 * @typedef {object} Status
 * @property {number} uptime_ms
 * @property {{refusal?: string, block_bytes: number}} storage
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
 * @property {number} abandoned
 * @property {number} trimmed_unread
 * @property {number} consumers
 * @property {number} oldest_pending_ms
 * @property {{max_pending?: number, ack_wait?: number, dead_letter?: Bytes, order_by?: Bytes}} [policy]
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
 * @property {number} [lag_batches]
 * @property {number} [lag_ms]
 * @property {boolean} [copying]
 */

/**
 * @typedef {object} Cluster
 * @property {string} cluster
 * @property {string} node whose view it is
 * @property {string} role
 * @property {string} leader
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
